"""Runs chains, one for each seed, and prints those that fail."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from fuzz.verifying import verify_every_edit

from .chain import run_chain
from .shelf import Shelf

parser = argparse.ArgumentParser(prog="python -m tests.conformance.chains", description=__doc__)
parser.add_argument("--seed", type=int, default=0, help="that of the first chain")
parser.add_argument("--count", type=int, default=5000)
parser.add_argument("--each", action="store_true", help="compare after each step, to find the one at fault")
parser.add_argument("--refusals", action="store_true", help="print each refusal too")
options = parser.parse_args()
verify_every_edit()

failures, steps, refused_chains, causes = 0, 0, 0, Counter()
with tempfile.TemporaryDirectory() as folder:
    shelf = Shelf(Path(folder))
    for seed in range(options.seed, options.seed + options.count):
        outcome = run_chain(shelf, seed, options.each)
        failures += outcome.failure is not None
        steps += len(outcome.steps)
        refused_chains += bool(outcome.refusals)
        causes.update(outcome.refusals)
        if outcome.failure or (options.refusals and outcome.refusals):
            print(outcome, end="\n\n", flush=True)
print(f"{options.count} chains of {steps} steps from seed {options.seed}: {failures} failed.")
print(f"{refused_chains} chains had a step refused.")
for cause, count in causes.most_common():
    print(f"{count:6} {cause}")
sys.exit(bool(failures))

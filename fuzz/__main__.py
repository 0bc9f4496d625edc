"""Builds graphcore with sanitizers, and fuzzes it. Needs Linux and gcc. Exits with 1 if anything is found.

Inputs that reach new code are kept in build/fuzz/corpus/TARGET/, where you can add your own.
Each finding goes to build/fuzz/findings/, with a report beside it.
"""

import argparse
import os
import sys

from fuzz import sanitized


def main() -> None:
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of CPU time (default: 10)")
    parser.add_argument("--target", action="append", help="wire, files, checkpoints or graphs (default: all)")
    parser.add_argument("--replay", nargs="+", metavar="FILE", help="run these findings, and nothing else")
    parser.add_argument("--no-build", action="store_true", help="use the last sanitized build")
    options = parser.parse_args()
    if not sanitized.is_running():
        if not options.no_build:
            sanitized.build()
        os.execve(
            sys.executable, [sys.executable, "-P", "-m", "fuzz", *sys.argv[1:]], sanitized.environment()
        )
    from fuzz import campaign  # only now is graphcore the sanitized one

    if options.replay:
        campaign.replay(options.replay)
    else:
        sys.exit(campaign.run(options.target, 60 * options.minutes))


main()

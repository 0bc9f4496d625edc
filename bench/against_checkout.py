"""Times loads and edits here and in another built checkout: `python bench/against_checkout.py PATH`.

It needs TensorFlow, to write a checkpoint.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
NODES, ROUNDS = 100_000, 5
COLD_START = "import graphcore; graphcore.load('examples/encoder.pb')"


def write_graphs(folder: Path) -> None:
    import graphs
    import tensorflow as tf

    (folder / "models.pb").write_bytes(graphs.tiled(NODES))
    (folder / "chain.pb").write_bytes(graphs.chain(NODES))
    (folder / "calls.pb").write_bytes(graphs.calls(NODES))
    (folder / "variables.pb").write_bytes(graphs.variables(NODES))
    names = [f"v{index}" for index in range(100, NODES, 100)]
    tf.raw_ops.SaveV2(
        prefix=str(folder / "values"),
        tensor_names=names,
        shape_and_slices=[""] * len(names),
        tensors=[tf.ones([4])] * len(names),
    )


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def measure(folder: Path) -> dict[str, float]:
    """Runs in a process of its own, with whichever graphcore is on the path."""
    import numpy as np

    import graphcore
    from graphcore import load, transforms

    # Each graph stays, so that no load can reuse memory that the allocator happens to have kept.
    figures, loaded = {}, []
    for name in ("models", "chain", "calls", "variables"):
        before, start = resident_bytes(), time.perf_counter()
        loaded.append(load(folder / f"{name}.pb"))
        figures[f"load, {name}, ms"] = 1e3 * (time.perf_counter() - start)
        figures.setdefault("memory of the first load, MB", (resident_bytes() - before) / 1e6)
    models, chain, calls, variables = loaded
    first, middle, last = (f"n{index:08}" for index in (0, NODES // 2, NODES - 1))
    inputs = [op.outputs[0] for op in models.get_operations() if op.type == "Placeholder"]
    images = {one.name: [1, 96, 96, 3] for one in inputs if one.shape.rank == 4}
    ends = [end.name for end in graphcore.summarize(models).outputs if end.op != "Assign"][::2]
    jobs = {
        "cut, chain": lambda: transforms.cut(chain, [middle], [last]),
        "cut, models": lambda: transforms.cut(models, inputs[:1], ends),
        "resize_inputs, chain": lambda: transforms.resize_inputs(chain, {first: [None, 5]}),
        "resize_inputs, models": lambda: transforms.resize_inputs(models, images),
        "fix_inputs, chain": lambda: transforms.fix_inputs(chain, {first: np.ones((1, 4))}),
        "fix_inputs, models": lambda: transforms.fix_inputs(models, {min(images): np.ones((1, 96, 96, 3))}),
        "inline_functions, chain": lambda: transforms.inline_functions(chain),
        "inline_functions, calls": lambda: transforms.inline_functions(calls),
        "freeze, chain": lambda: transforms.freeze(chain, [last]),
        "freeze, calls": lambda: transforms.freeze(calls, ["out"]),
        "freeze, variables": lambda: transforms.freeze(variables, ["out"], checkpoint=folder / "values"),
    }
    if hasattr(graphcore.Graph, "clone"):
        jobs["clone, models"] = models.clone
    return figures | {f"{name}, ms": 1e3 * min(timeit.repeat(job, number=1)) for name, job in jobs.items()}


def run_in(checkout: Path, folder: str) -> dict[str, float]:
    options = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout)}, "check": True}
    done = subprocess.run([sys.executable, __file__, "--measure", folder], stdout=subprocess.PIPE, **options)
    starts = []
    for _ in range(10):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", COLD_START], **options)
        starts.append(time.perf_counter() - start)
    return json.loads(done.stdout) | {"cold start, ms": 1e3 * min(starts)}


def compare(other: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_graphs(Path(folder))
        ours, theirs = zip(
            *[(run_in(HERE, folder), run_in(other, folder)) for _ in range(ROUNDS)], strict=True
        )
    print(f"{'':36}{'here':>8}{'other':>8}{'ratio':>8}")
    for name in ours[0]:
        here, there = (min(run.get(name, float("nan")) for run in runs) for runs in (ours, theirs))
        print(f"{name:36}{here:8.1f}{there:8.1f}{there / here:8.2f}")


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        print(json.dumps(measure(Path(sys.argv[2]))))
    else:
        compare(Path(sys.argv[1]).resolve())

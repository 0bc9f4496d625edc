"""Jobs that are measured in a process of their own: python jobs.py PACKAGE JOB FILE.

Each job does its set-up and returns the part that counts. The package's own import does not count.
"""

import ctypes
import importlib
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

OURS, THEIRS = "graphcore", "tensorflow.compat.v1"


def load(tf, path):
    return lambda: tf.load(path)


def parse(tf, path):
    return lambda: tf.GraphDef.FromString(path.read_bytes())


def import_graph_def(tf, path):
    def run():
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(parse(tf, path)(), name="")
        return graph

    return run


def build(tf, path):
    def run():
        with tf.Graph().as_default():
            x = tf.placeholder(tf.float32, [None, 3])
            for _ in range(5000):
                x = tf.raw_ops.Relu(features=x + 1)

    return run


def import_text(tf, path):
    from google.protobuf import text_format

    def run():
        with tf.Graph().as_default():
            tf.import_graph_def(text_format.Parse(path.read_text(), tf.GraphDef()), name="")

    return run


def c_api(tf, path):
    library = ctypes.CDLL(str(Path(sys.modules["tensorflow"].__file__).with_name("libtensorflow_cc.so.2")))

    def new(kind, *arguments):
        constructor = library[f"TF_New{kind}"]
        constructor.restype = ctypes.c_void_p
        return ctypes.c_void_p(constructor(*arguments))

    def run():
        content, status = path.read_bytes(), new("Status")
        buffer = new("BufferFromString", content, ctypes.c_size_t(len(content)))
        library.TF_GraphImportGraphDef(new("Graph"), buffer, new("ImportGraphDefOptions"), status)
        assert library.TF_GetCode(status) == 0

    return run


def walk(tf, path):
    graph = import_graph_def(tf, path)()

    def run():
        for op in graph.get_operations():
            _ = op.name, op.type, [t.name for t in op.inputs], [(t.dtype, t.shape.rank) for t in op.outputs]

    return run


def prune(tf, path):
    graph_def = parse(tf, path)()
    ends = [node.name for node in graph_def.node[::50]]
    return lambda: tf.graph_util.remove_training_nodes(tf.graph_util.extract_sub_graph(graph_def, ends), ends)


def load_save_and_read(tf, path):
    def run():
        graph = tf.load(path)
        graph.save(path.with_name("copy.pb"))
        assert all(tf.read_constant(op).max() == 1 for op in graph.get_operations())

    return run


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def peak_bytes():
    (line,) = [line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line]
    return int(line.split()[1]) * 1024


def measured(package, job, path, runs=3):
    """The fastest of some runs: its seconds, its growth in resident bytes, and its peak."""
    command = [sys.executable, __file__, package, job.__name__, path]
    outputs = [subprocess.run(command, capture_output=True, check=True).stdout for _ in range(runs)]
    return min((json.loads(output.splitlines()[-1]) for output in outputs), key=lambda run: run["seconds"])


def process_seconds(*arguments, runs=3):
    """The fastest of some runs of a whole Python process."""
    return best_seconds(
        lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True), runs
    )


def best_seconds(work, runs=3):
    def once():
        start = time.perf_counter()
        result = work()  # noqa: F841  (freed after the clock stops)
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


if __name__ == "__main__":
    work = globals()[sys.argv[2]](importlib.import_module(sys.argv[1]), Path(sys.argv[3]))
    before, start = resident_bytes(), time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "grown": resident_bytes() - before, "peak": peak_bytes()}))

"""Symbolic inference beside `load` of the same graph."""

import graphs
import pytest
from graphs import FLOAT, attr, node
from jobs import best_seconds

import graphcore

TARGET = 5  # at most this many times as long as `load`
NAMES = {2: ["batch", "seq"], 4: ["batch", "height", "width", None]}  # by rank


def loops_in_a_row(nodes: int) -> bytes:
    """Each loop doubles the rows of what the one before it gives."""
    axis = attr("dtype", type=3) + attr("value", tensor={"dtype": 3, "int_val": [0]})
    flag = attr("dtype", type=10) + attr("shape", shape={})
    parts = [
        graphs.placeholder("end0"),
        node("axis", "Const", attrs=axis),
        node("flag", "Placeholder", attrs=flag),
    ]
    for i in range(nodes // 7):
        parts += [
            node(f"enter{i}", "Enter", [f"end{i}"], FLOAT + attr("frame_name", s=b"loop%d" % i)),
            node(f"merge{i}", "Merge", [f"enter{i}", f"next{i}"], FLOAT + attr("N", i=2)),
            node(f"go_on{i}", "LoopCond", ["flag"], b""),
            node(f"switch{i}", "Switch", [f"merge{i}", f"go_on{i}"]),
            node(f"end{i + 1}", "Exit", [f"switch{i}"]),
            node(f"step{i}", "ConcatV2", [f"switch{i}:1", f"switch{i}:1", "axis"], FLOAT + attr("N", i=2)),
            node(f"next{i}", "NextIteration", [f"step{i}"]),
        ]
    return b"".join(parts)


def named_inputs(graph):
    return {
        op.name: [
            NAMES[shape.rank][axis] if size is None else size for axis, size in enumerate(shape.as_list())
        ]
        for op in graph.get_operations()
        if op.type == "Placeholder" and (shape := op.outputs[0].shape).rank in NAMES
    }


@pytest.mark.parametrize(("title", "make"), [("example models", graphs.tiled), ("loops", loops_in_a_row)])
def test_inference_keeps_up_with_load(report, title, make):
    content = make(100_000)
    graph = graphcore.load(content)
    inputs = named_inputs(graph)
    loading = best_seconds(lambda: graphcore.load(content))
    inferring = best_seconds(lambda: graphcore.infer_shapes(graph, inputs))
    ratio = inferring / loading
    report(f"infer_shapes, {title}: {inferring:.3g} s, {ratio:.2f} times load (target at most {TARGET})")
    assert ratio <= TARGET

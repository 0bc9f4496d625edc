"""With names for its inputs' sizes, each recorded case evaluates to the answer that it has on numbers."""

import random

import pytest
from test_recorded_cases import CASES

import graphcore

DRAWS = 3
# Import trusts their recorded shapes, and inference does not.
RECORDED_SHAPES = {"If", "StatelessIf", "Case", "StatelessCase", "While", "StatelessWhile"}


def with_names(graph, draws):
    """Inputs in which most numbers have become names, some shared, and the values of those."""
    inputs, sizes = {}, {}
    for op in graph.get_operations():
        if op.type == "Placeholder" and op.name != "op" and op.outputs[0].shape.rank is not None:
            inputs[op.name] = shape = op.outputs[0].shape.as_list()
            for axis, size in enumerate(shape):
                if size is not None and size < 2**31 and draws.random() < 0.7:
                    shape[axis] = f"{draws.choice('nnm')}{size}"
                    sizes[shape[axis]] = size
    return inputs, sizes


def conflict(shape, sizes, other):
    if shape is None or other is None:
        return False
    values = [eval(str(size), dict(sizes)) for size in shape]
    return len(shape) != len(other) or any(
        None not in pair and pair[0] != pair[1] for pair in zip(values, other, strict=True)
    )


def can_run(graph):
    """On numbers too, inference sees some contradictions that TensorFlow's importer lets through."""
    try:
        graphcore.infer_shapes(graph)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("op", sorted(set(CASES) - RECORDED_SHAPES))
def test_names_agree_with_numbers(op):
    draws = random.Random(op)
    for case in CASES[op]:
        if case["outputs"] is None:
            continue
        graph = graphcore.load(bytes.fromhex(case["graph_def"]))
        for _ in range(DRAWS if can_run(graph) else 0):
            inputs, sizes = with_names(graph, draws)
            shapes = graphcore.infer_shapes(graph, inputs)
            for port, (_, plain) in enumerate(case["outputs"]):
                assert not conflict(shapes[f"op:{port}"], sizes, plain), (inputs, shapes[f"op:{port}"], plain)

"""Holds symbolic shapes against those that TensorFlow gives when it runs a graph."""

import pytest

tf = pytest.importorskip("tensorflow").compat.v1


def evaluated(shape, sizes):
    scope = {"__builtins__": {}, "min": min, "max": max, **sizes}
    return (
        None
        if shape is None
        else [size if isinstance(size, int) else eval(str(size), scope) for size in shape]
    )


def is_open(shape):
    return shape is None or None in shape


def agrees(shape, sizes, true):
    found = evaluated(shape, sizes)
    if found is None:
        return True
    return len(found) == len(true) and all(a in (None, b) for a, b in zip(found, true, strict=True))


def outside_control_flow(graph):
    """The operations that run once, whatever the data: only these can be fetched."""
    depths = {}
    for op in graph.get_operations():
        sources = [*(tensor.op for tensor in op.inputs), *op.control_inputs]
        loops, branches = (max((depths.get(s, (0, 0))[i] for s in sources), default=0) for i in range(2))
        kind = op.type.removeprefix("Ref")
        loops += (kind == "Enter") - (kind == "Exit")
        if not loops:
            branches = max(branches + (kind == "Switch") - (kind == "Merge"), 0)
        depths[op] = loops, branches
    return [op for op, depth in depths.items() if depth == (0, 0)]


def probe_shapes(operations):
    """A Shape op in the default graph for each output but handles, by name."""
    names = [tensor.name for op in operations for tensor in op.outputs if tensor.dtype.name != "resource"]
    return {name: tf.raw_ops.Shape(input=tf.get_default_graph().get_tensor_by_name(name)) for name in names}


def session(graph):
    config = tf.ConfigProto(allow_soft_placement=True)
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.Session(graph=graph, config=config)


def mistakes(shapes, sizes, true_shapes):
    return [
        (name, shapes[name], sizes, list(true))
        for name, true in true_shapes.items()
        if not agrees(shapes[name], sizes, true)
    ]

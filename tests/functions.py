"""Short ways to write functions of one float argument `x` and one result."""

from builders import placeholder, sketch

import graphcore

FLOAT = graphcore.dtypes.float32.as_datatype_enum


def define(graph_def, name, nodes, result):
    signature = {
        "name": name,
        "input_arg": [{"name": "x", "type": FLOAT}],
        "output_arg": [{"name": "y", "type": FLOAT}],
    }
    return graph_def.library.function.add(signature=signature, node_def=nodes, ret={"y": result})


def call_chain(length, calls=1):
    """Node `y` calls f0, and each function calls the next so many times in a row."""
    graph_def = sketch(placeholder("x", [2, 3]), "y f0 x")
    for level in range(length):
        inputs = ["x", *(f"call{i}:y:0" for i in range(calls))]
        nodes = [{"name": f"call{i}", "op": f"f{level + 1}", "input": [inputs[i]]} for i in range(calls)]
        define(graph_def, f"f{level}", nodes, inputs[-1])
    define(graph_def, f"f{length}", [], "x")
    return graph_def

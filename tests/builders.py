"""Short ways to write a GraphDef and to read a graph."""

import json

from google.protobuf import text_format

import graphcore

T = "T=type: DT_FLOAT"
INT = "T=type: DT_INT32"


def shape_text(sizes):
    if sizes is None:
        return "shape { unknown_rank: true }"
    dims = " ".join(f"dim {{ size: {-1 if size is None else size} }}" for size in sizes)
    return f"shape {{ {dims} }}"


def placeholder(name, sizes=None, dtype="DT_FLOAT"):
    return f"{name} Placeholder | dtype=type: {dtype}; shape={shape_text(sizes)}"


def const(name, value, dtype=None):
    tensor = graphcore.make_tensor_proto(value, dtype)
    text = text_format.MessageToString(tensor, as_one_line=True)
    return (
        f"{name} Const | dtype=type: {tensor.dtype}; value=tensor {{ {text.replace(';', chr(92) + '073')} }}"
    )


def recorded(*shapes):
    return f"_output_shapes=list {{ {' '.join(map(shape_text, shapes))} }}"


def sketch(*nodes, extra="", producer=1205):
    """A GraphDef from lines of `name Op input ... @device | key=value; key=value`, values in text format."""
    text = f"versions {{ producer: {producer} }} {extra}"
    for line in nodes:
        head, _, tail = line.partition("|")
        name, op, *inputs = head.split()
        device = inputs.pop()[1:] if inputs and inputs[-1].startswith("@") else ""
        pairs = [pair.split("=", 1) for pair in tail.split(";") if pair.strip()]
        attrs = "".join(f'attr {{ key: "{key.strip()}" value {{ {value} }} }}' for key, value in pairs)
        text += f'node {{ name: "{name}" op: "{op}" input: {json.dumps(inputs)} device: "{device}" {attrs} }}'
    return text_format.Parse(text, graphcore.GraphDef())


def loaded(*nodes, **options):
    return graphcore.load(sketch(*nodes, **options).SerializeToString())


def shape_of(graph, tensor):
    shape = graph.get_tensor_by_name(tensor if ":" in tensor else f"{tensor}:0").shape
    return None if shape.rank is None else shape.as_list()


def names(elements):
    return [element.name for element in elements]

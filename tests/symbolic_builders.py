"""Short ways to write loops, branches and functions over x[batch, seq], and to read what is inferred."""

from builders import INT, T, const, loaded, placeholder, shape_text, sketch
from google.protobuf import text_format

import graphcore

X = {"x": ["batch", "seq"]}
PRELUDE = [
    placeholder("x", [None, None]),
    placeholder("flag", [], "DT_BOOL"),
    *(const(name, number) for number, name in enumerate(["zero", "one", "two"])),
    f"shape Shape x | {T}",
    f"sizes Unpack shape | {INT}; num=i: 2",
]


def graph_of(*nodes, functions=()):
    return loaded(*PRELUDE, *nodes, extra=f"library {{ {' '.join(functions)} }}")


def shown(*nodes, tensor="y", inputs=X, functions=()):
    return str(graphcore.infer_shapes(graph_of(*nodes, functions=functions), inputs)[tensor])


def joined(name, a, b, axis="zero"):
    return f"{name} ConcatV2 {a} {b} {axis} | {T}; N=i: 2"


def ranged(name, limit):
    return f"{name} Range zero {limit} one"


def fixed(name, source, sizes):
    return f"{name} EnsureShape {source} | {T}; shape={shape_text(sizes)}"


def looped(name, start, step, attr=T, go_on="go_on"):
    """A loop variable: `name` within the body, `name_end` after it. `step` is its next value."""
    return [
        f'{name}_enter Enter {start} | {attr}; frame_name=s: "loop"',
        f"{name}_merge Merge {name}_enter {name}_next | {attr}; N=i: 2",
        f"{name}_switch Switch {name}_merge {go_on} | {attr}",
        f"{name}_end Exit {name}_switch | {attr}",
        f"{name} Identity {name}_switch:1 | {attr}",
        f"{name}_next NextIteration {step} | {attr}",
    ]


def counted(limit="sizes:1"):
    """The counter `i` of a loop, and its condition."""
    return [
        *looped("i", "zero", "i_plus", INT),
        f"i_plus AddV2 i one | {INT}",
        f"i_less Less i_merge {limit} | {INT}",
        "go_on LoopCond i_less",
    ]


def function(name, arguments, results, *nodes):
    """Arguments are "a:FLOAT b:INT32", and results likewise with the tensor that each returns."""
    made = graphcore.GraphDef().library.function.add(node_def=sketch(*nodes).node)
    made.signature.name = name
    for argument in arguments.split():
        label, _, dtype = argument.rpartition(":")
        made.signature.input_arg.add(name=label, type=f"DT_{dtype}")
    for index, result in enumerate(results.split()):
        made.ret[f"r{index}"], _, dtype = result.rpartition(":")
        made.signature.output_arg.add(name=f"r{index}", type=f"DT_{dtype}")
    return f"function {{ {text_format.MessageToString(made)} }}"


def types(names):
    return f"list {{ type: [{', '.join(f'DT_{name}' for name in names.split())}] }}"


def func(name):
    return f'func {{ name: "{name}" }}'

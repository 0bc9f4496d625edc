"""Parts of graphs, and views of them, for the tests of edits."""

from builders import T, const, placeholder

import graphcore

BOOL = "T=type: DT_BOOL"
FLAG = placeholder("flag", [], "DT_BOOL")
LOOP = (
    'enter Enter x | T=type: DT_FLOAT; frame_name=s: "loop"',
    f"merge Merge enter next | {T}; N=i: 2",
    const("limit", 9.0).replace("Const", "Const ^merge"),
    f"more Less merge limit | {T}",
    "cond LoopCond more",
    f"switch Switch merge cond | {T}",
    f"body Exp switch:1 | {T}",
    f"next NextIteration body | {T}",
    f"exit Exit switch | {T}",
)
BRANCHES = (
    f"gate Switch x flag | {T}",
    f"yes Relu gate:1 | {T}",
    f"no Neg gate | {T}",
    f"y Merge no yes | {T}; N=i: 2",
)


def wiring(graph):
    """Each node's op and inputs, by its name."""
    return {node.name: " ".join([node.op, *node.input]) for node in graph.as_graph_def().node}


def bodies(graph):
    """The ops of each function, by its name."""
    functions = graph.as_graph_def().library.function
    return {function.signature.name: [node.op for node in function.node_def] for function in functions}


def function(name, arguments, result, *nodes):
    """Of floats, but for an argument named `flag`; nodes are (name, op, inputs, attrs as text)."""
    args = "".join(
        f'input_arg {{ name: "{arg}" type: {"DT_BOOL" if arg == "flag" else "DT_FLOAT"} }}'
        for arg in arguments
    )
    text = "".join(
        f'node_def {{ name: "{node}" op: "{op}" input: {inputs!r} {attrs} }}'
        for node, op, inputs, attrs in nodes
    )
    signature = f'signature {{ name: "{name}" {args} output_arg {{ name: "out" type: DT_FLOAT }} }}'
    return f'function {{ {signature} {text} ret {{ key: "out" value: "{result}" }} }}'


def library(*functions):
    return f"library {{ {' '.join(functions)} }}"


def attr(key, value):
    return f'attr {{ key: "{key}" value {{ {value} }} }}'


FLOAT = attr("T", "type: DT_FLOAT")


def call(name, callee, *inputs):
    dtypes = " ".join(f"type: {'DT_BOOL' if source == 'flag' else 'DT_FLOAT'}" for source in inputs)
    types = f"Tin=list {{ {dtypes} }}; Tout=list {{ type: DT_FLOAT }}"
    return f'{name} PartitionedCall {" ".join(inputs)} | {types}; f=func {{ name: "{callee}" }}'


def signed(graph, inputs, outputs):
    """With one signature, whose keys are the names of its tensors."""
    infos = [
        {name: graphcore.TensorInfo(name=name if ":" in name else f"{name}:0") for name in side}
        for side in (inputs, outputs)
    ]
    graph.signatures["serve"] = graphcore.SignatureDef(inputs=infos[0], outputs=infos[1])
    return graph


def signature_of(graph):
    signature = graph.signatures["serve"]
    return [{key: info.name for key, info in side.items()} for side in (signature.inputs, signature.outputs)]

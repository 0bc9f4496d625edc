"""The graphs that the benchmarks run on, as serialised GraphDefs."""

import functools
import itertools
from collections.abc import Iterable
from pathlib import Path

import graphcore

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
MODELS = [EXAMPLES / name for name in ("encoder.pb", "mobilenet_v2.pb", "lstm_tagger.pb")]


@functools.cache
def tiled(nodes: int = 100_000) -> bytes:
    """The example models, repeated under the prefixes tower_0, tower_1 and so on."""
    graph = graphcore.Graph()
    for copy, model in enumerate(itertools.cycle([path.read_bytes() for path in MODELS])):
        if graph.version >= nodes:
            break
        graph.import_graph_def(model, graphcore.ImportGraphDefOptions(prefix=f"tower_{copy}"))
    return graph.as_graph_def().SerializeToString()


def field_head(number: int, size: int) -> bytes:
    head = bytearray([number << 3 | 2])
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size])


def field(number: int, payload: bytes) -> bytes:
    return field_head(number, len(payload)) + payload


def attr(key: str, **value: object) -> bytes:
    return field(5, field(1, key.encode()) + field(2, graphcore.AttrValue(**value).SerializeToString()))


FLOAT = attr("T", type=1)


def node(name: str, op: str, inputs: Iterable[str] = (), attrs: bytes = FLOAT) -> bytes:
    wired = b"".join(field(3, source.encode()) for source in inputs)
    return field(1, field(1, name.encode()) + field(2, op.encode()) + wired + attrs)


def placeholder(name: str) -> bytes:
    shape = {"dim": [{"size": -1}, {"size": 4}]}
    return node(name, "Placeholder", attrs=attr("dtype", type=1) + attr("shape", shape=shape))


def chain(nodes: int, backwards: bool = False) -> bytes:
    template = node("n########", "Neg", ["n########"]).replace(b"########", b"%08d")
    numbers = range(nodes - 1, 0, -1) if backwards else range(1, nodes)
    return b"".join([template % (i, i - 1) for i in numbers]) + placeholder(f"n{0:08}")


def many_inputs(count: int) -> bytes:
    names = [f"x{i}" for i in range(count)]
    return b"".join(map(placeholder, names)) + node("sum", "AddN", names, FLOAT + attr("N", i=count))


def many_readers(count: int) -> bytes:
    return placeholder("x") + b"".join(node(f"y{i}", "Neg", ["x"]) for i in range(count))


def calls(nodes: int, per_function: int = 100) -> bytes:
    """A chain of calls, each of a function of its own. The functions hold that many nodes in all."""
    graph_def, last = graphcore.GraphDef.FromString(placeholder("x")), "x"
    typed, floats = {"T": {"type": 1}}, {"list": {"type": [1]}}
    for index in range(nodes // per_function):
        arguments = {"input_arg": [{"name": "a", "type": 1}], "output_arg": [{"name": "b", "type": 1}]}
        function, inner = graph_def.library.function.add(signature={"name": f"f{index}", **arguments}), "a"
        for step in range(per_function):
            inner = function.node_def.add(name=f"n{step}", op="Neg", input=[inner], attr=typed).name + ":y:0"
        function.ret["b"] = inner
        attrs = {"Tin": floats, "Tout": floats, "f": {"func": {"name": f"f{index}"}}}
        last = graph_def.node.add(name=f"call{index}", op="PartitionedCall", input=[last], attr=attrs).name
    return graph_def.SerializeToString() + node("out", "Identity", [last])


def variables(nodes: int, per_variable: int = 100) -> bytes:
    """A chain in which one node of every so many adds a variable."""
    held = attr("dtype", type=1) + attr("shape", shape={"dim": [{"size": 4}]})
    parts = [placeholder("n0")]
    for index in range(1, nodes):
        if index % per_variable:
            parts.append(node(f"n{index}", "Neg", [f"n{index - 1}"]))
        else:
            parts.append(node(f"v{index}", "VariableV2", attrs=held))
            parts.append(node(f"n{index}", "AddV2", [f"n{index - 1}", f"v{index}"]))
    return b"".join(parts) + node("out", "Identity", [f"n{nodes - 1}"])

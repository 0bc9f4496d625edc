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

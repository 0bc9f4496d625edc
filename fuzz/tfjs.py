"""TensorFlow.js graph models. An input is a model.json, a zero byte, and the one shard."""

import copy
import json
from contextlib import suppress
from random import Random
from typing import Any

from google.protobuf import json_format

from fuzz import graphs, uses
from fuzz.messages import REALS, WORDS, integer
from graphcore import make_ndarray
from graphcore.messages import AttrValue, GraphDef, NodeDef

SHARD = "shard.bin"
FUSED = {"Conv2D": "_FusedConv2D", "MatMul": "_FusedMatMul"}
FUSED |= {"DepthwiseConv2dNative": "FusedDepthwiseConv2dNative"}
STEPS = ["Relu", "Relu6", "LeakyRelu", "Prelu", "Add", "GeluExact", "_FusedHardSwish", "FusedBatchNorm"]
ODD_VALUES: list[Any] = [None, True, [], {}, [[]], [None], {"": {}}, 10**30]
ODD_VALUES += ["\ud800", "AA==", "DT_HALF", "string", "uint8"]


def _fuse(random: Random, node: NodeDef, bias: str) -> None:
    node.op = FUSED[node.op]
    steps = ["BiasAdd", *random.sample(STEPS, random.randint(0, 1))]
    node.attr["fused_ops"].list.s[:] = [step.encode() for step in steps]
    node.attr["num_args"].i = 1 + (steps[-1] in ("Prelu", "Add"))
    node.input.extend([bias] * node.attr["num_args"].i)


def _take_weight(random: Random, node: NodeDef) -> tuple[dict[str, Any], bytes]:
    """Gives a constant's entry in the manifest and its bytes, and leaves the constant without values."""
    tensor = node.attr["value"].tensor
    array = make_ndarray(tensor)
    tensor.CopyFrom(type(tensor)(dtype=tensor.dtype, tensor_shape=tensor.tensor_shape))
    entry = {"name": node.name, "shape": array.shape, "dtype": "string"}
    if array.dtype == object:
        return entry, b"".join(len(text).to_bytes(4, "little") + text for text in array.flat)
    entry["dtype"] = stored = {"f": "float32", "b": "bool"}.get(array.dtype.kind, "int32")
    if stored == "float32" and random.random() < 0.3:
        stored = random.choice(["uint8", "uint16", "float16"])
        entry["quantization"] = {"dtype": stored, "min": -1, "scale": 0.5}
    return entry, array.astype(stored).tobytes()


def generate(random: Random) -> bytes:
    graph_def, weights = GraphDef.FromString(graphs.generate(random)), []
    bias = AttrValue(tensor={"dtype": 1, "tensor_shape": {"dim": [{"size": 2}]}})
    graph_def.node.add(name="bias", op="Const", attr={"dtype": AttrValue(type=1), "value": bias})
    for node in [*graph_def.node, *(node for each in graph_def.library.function for node in each.node_def)]:
        if node.op in FUSED:
            _fuse(random, node, "bias")
        elif node.op == "Const":
            with suppress(ValueError, TypeError):
                weights.append(_take_weight(random, node))
    names = [node.name for node in graph_def.node]
    model: dict[str, Any] = {
        "modelTopology": json_format.MessageToDict(graph_def),
        "weightsManifest": [{"paths": [SHARD], "weights": [entry for entry, _ in weights]}],
        "signature": {"outputs": {f"{name}:0": {"name": f"{name}:0"} for name in names[-2:-1]}},
        "userDefinedMetadata": {"structuredOutputKeys": ["y"]},
    }
    if random.random() < 0.3:
        dtypes = {"key_dtype": {"type": "DT_STRING"}, "value_dtype": {"type": "DT_INT64"}}
        table = {"name": "table", "op": "HashTableV2", "attr": dtypes}
        model["modelInitializer"] = {"node": [table]}
        model["initializerSignature"] = {"outputs": {"table:0": {"name": "table:0", "resourceId": 1}}}
        model["signature"]["inputs"] = {"x": {"name": f"{names[0]}:0", "resourceId": 1}}
    return json.dumps(model, sort_keys=True).encode() + b"\0" + b"".join(content for _, content in weights)


def _places(root: Any) -> list[tuple[Any, Any]]:
    """Lists each value within as its container and its key or index."""
    places: list[tuple[Any, Any]] = [([root], 0)]
    for container, key in places:
        if isinstance(value := container[key], dict | list):
            places += [(value, one) for one in (value if isinstance(value, dict) else range(len(value)))]
    return places[1:]


def mutate(random: Random, data: bytes) -> bytes:
    text, _, shard = data.partition(b"\0")
    try:
        model = json.loads(text)
    except (ValueError, RecursionError):
        return generate(random)
    # Each part of the file is as likely as the graph, which has most of the values.
    parts = [model, *model.values()] if isinstance(model, dict) else []
    if places := _places(random.choice(parts or [model])):
        (container, key), (source, source_key) = random.choice(places), random.choice(_places(model))
        values = [
            integer(random),
            random.choice([*REALS, *WORDS]),
            random.choice(ODD_VALUES),
            source[source_key],
        ]
        roll, value = random.random(), copy.deepcopy(random.choice(values))
        if roll < 0.2:
            del container[key]
        elif roll < 0.3 and isinstance(container, list):
            container.append(container[key])
        else:
            container[key] = value
    return json.dumps(model).encode() + b"\0" + shard


def check(data: bytes) -> None:
    text, _, shard = data.partition(b"\0")
    with uses.scratch_folder() as folder:
        (folder / "model.json").write_bytes(text)
        (folder / SHARD).write_bytes(shard)
        uses.use_file(folder / "model.json", data)

"""Turns a model.json and its shards into a MetaGraphDef that TensorFlow can run."""

import json
from collections.abc import Iterator
from typing import Any

from graphcore._core.base.collector import CollectorPause
from graphcore._core.tfjs.fused_ops import public_nodes
from graphcore._core.tfjs.nodes import attr_of, by_name, restore_nodes
from graphcore._core.tfjs.weights import Weights
from graphcore._core.wire.json_encoder import encode_json
from graphcore.files.text import SCHEMA
from graphcore.files.tfjs.initializer import Json, add_initializer, functions_of
from graphcore.files.tfjs.shards import read_weights
from graphcore.names import node_of, numbered, short_name, with_port

_LAYERS_KEYS = ("class_name", "model_config", "keras_version")


def read_model(content: memoryview, label: str, path: str | None) -> tuple[memoryview, list[str]]:
    """Returns the binary MetaGraphDef, and the paths of the shards."""
    with CollectorPause():  # JSON makes millions of objects, and no cycle.
        return _converted(_parse(content, label), label, path)


def _converted(model: Json, label: str, path: str | None) -> tuple[memoryview, list[str]]:
    try:
        weights, shards = read_weights(model.get("weightsManifest") or [], path)
        return encode_json(SCHEMA, "tensorflow.MetaGraphDef", _meta_graph(model, weights)), shards
    except (ValueError, OverflowError) as error:
        problem = str(error)
    except (TypeError, AttributeError, LookupError, RecursionError):
        problem = "its nodes, functions or signature do not have the form that the converter writes"
    raise ValueError(f"{label} is a TensorFlow.js graph model that cannot be read: {problem}.")


def _parse(content: memoryview, label: str) -> Json:
    try:
        model = json.loads(bytes(content))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{label} is JSON that is damaged or cut short (truncated): {error}.") from None
    topology = model.get("modelTopology", model) if isinstance(model, dict) else None
    if isinstance(topology, dict) and topology is not model and isinstance(topology.get("node"), list):
        return dict(model)
    what = "JSON, but no TensorFlow.js graph model, whose modelTopology lists its nodes"
    if isinstance(topology, dict) and any(key in topology for key in _LAYERS_KEYS):
        kind = (
            "the JSON description of a Keras model" if topology is model else "a TensorFlow.js layers model"
        )
        what = f"{kind}, which lists layers and not ops. Export the model as a SavedModel or a graph model"
    raise ValueError(f"{label} is not a TensorFlow graph: it is {what}.")


def _meta_graph(model: Json, weights: Weights) -> Json:
    graph, metadata = model["modelTopology"], model.get("userDefinedMetadata") or {}
    signature = model.get("signature") or metadata.get("signature") or {}
    inputs, outputs = (dict(signature.get(side) or {}) for side in ("inputs", "outputs"))
    graph["node"] = _restored(graph["node"], weights, None)
    for function in functions_of(graph):
        function["nodeDef"] = _restored(function.get("nodeDef") or [], weights, function)
    meta_graph: Json = {"metaInfoDef": {"tags": ["serve"]}, "graphDef": graph}
    if outputs and not inputs:  # The converter names only the outputs of a frozen graph.
        inputs = {node["name"]: _described(node) for node in graph["node"] if node["op"] == "Placeholder"}
    if (initializer := model.get("modelInitializer") or {}).get("node"):
        initializer["node"] = _restored(initializer["node"], weights, None)
        handles = (model.get("initializerSignature") or {}).get("outputs") or {}
        init_op = add_initializer(graph, initializer, inputs, handles)
        meta_graph["collectionDef"] = {"saved_model_main_op": {"nodeList": {"value": [init_op]}}}
    if outputs:
        names = by_name(graph["node"])
        # The converter leaves an input in the signature after it has pruned its node.
        inputs = {key: info for key, info in inputs.items() if node_of(info.get("name", key)) in names}
        outputs = _with_structured_keys(outputs, metadata.get("structuredOutputKeys"))
        served = {
            "inputs": _keyed(inputs),
            "outputs": _keyed(outputs),
            "methodName": "tensorflow/serving/predict",
        }
        meta_graph["signatureDef"] = {"serving_default": served}
    return meta_graph


def _restored(nodes: list[Json], weights: Weights, function: Json | None) -> list[Json]:
    """Gives the constants their values, and undoes what only TensorFlow.js understands or ignores."""
    return public_nodes(nodes, restore_nodes(nodes, weights, function), function)


def _described(placeholder: Json) -> Json:
    dtype, shape = attr_of(placeholder, "dtype").get("type"), attr_of(placeholder, "shape").get("shape")
    return {"name": placeholder["name"], "dtype": dtype, "tensorShape": shape}


def _with_structured_keys(outputs: Json, keys: Any) -> Json:
    """The keys are those of the results `Identity`, `Identity_1` and so on, in that order."""
    infos = {short_name(info.get("name", key)): info for key, info in outputs.items()}
    results = dict(zip(keys or (), numbered("Identity"), strict=False))
    return {key: infos[name] for key, name in results.items()} if {*results.values()} == {*infos} else outputs


def _keyed(infos: Json) -> Json:
    """Where the converter knows no key it takes the tensor's name, but a key should have no colon."""
    keyed: Json = {}
    spellings: dict[str, Iterator[str]] = {}
    for key, info in infos.items():
        wanted = short_name(key).replace(":", "_")
        untried = spellings.setdefault(wanted, numbered(wanted))
        free = (one for one in untried if one not in infos and one not in keyed)
        keyed[key if key == wanted else next(free)] = info | {"name": with_port(info.get("name", key))}
    return keyed

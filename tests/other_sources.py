"""Writes V1 checkpoints, event files and TensorFlow.js models without the programs that usually do."""

import json

import numpy as np
from google.protobuf import json_format

import graphcore
from graphcore._core.checkpoints import regions
from graphcore._core.checkpoints.table_writer import table_bytes
from graphcore.files.records import framed
from graphcore.messages import Event, SavedTensorSlices

_VALUE_FIELDS = {
    "bool": "bool_val",
    "int8": "int_val",
    "uint8": "int_val",
    "float32": "float_val",
    "int64": "int64_val",
    "int32": "int_val",
    "object": "string_val",
}


def write_v1(path, *slices):
    """Each slice is a name, the whole array, and perhaps a start and a length for each axis."""
    header, rows = SavedTensorSlices(), {}
    for name, whole, *extents in slices:
        extents = extents or [(0, -1)] * whole.ndim
        axes = [{} if length < 0 else {"start": start, "length": length} for start, length in extents]
        shape, dtype = graphcore.TensorShape(whole.shape).as_proto(), graphcore.as_dtype(whole.dtype)
        header.meta.tensor.add(name=name, shape=shape, type=dtype.as_datatype_enum, slice=[{"extent": axes}])
        part = whole[
            (*(slice(start, None if length < 0 else start + length) for start, length in extents), ...)
        ]
        values = {_VALUE_FIELDS[whole.dtype.name]: part.ravel().tolist()}
        stored = SavedTensorSlices(data={"name": name, "slice": {"extent": axes}, "data": values})
        rows[regions.piece_key(name.encode(), extents)] = stored.SerializeToString()
    path.write_bytes(table_bytes({b"": header.SerializeToString(), **rows}))
    return path


def write_events(path, *events, time=1.0):
    """Each event is a dict of its fields."""
    messages = (Event(wall_time=time, **fields) for fields in ({"file_version": "brain.Event:2"}, *events))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(piece for one in messages for piece in framed(one.SerializeToString())))
    return path


def write_tfjs(folder, graph_def, quantised=None, shard_size=1 << 22, initializer=None, **fields):
    """`quantised` maps a constant's name to a dtype. Integer steps are of 1/4, from -8."""
    entries, chunks = [], []

    def without_weights(original):
        graph = type(original).FromString(original.SerializeToString())
        for node in (
            *graph.node,
            *(node for function in graph.library.function for node in function.node_def),
        ):
            if node.op == "Const":
                tensor = node.attr["value"].tensor
                entry, content = _stored(graphcore.make_ndarray(tensor), (quantised or {}).get(node.name))
                entries.append({"name": node.name, **entry})
                chunks.append(content)
                tensor.CopyFrom(type(tensor)(dtype=tensor.dtype, tensor_shape=tensor.tensor_shape))
        return json_format.MessageToDict(graph)

    model = {"format": "graph-model", "modelTopology": without_weights(graph_def), **fields}
    if initializer:
        model["modelInitializer"] = without_weights(initializer)
    content = b"".join(chunks)
    starts = range(0, len(content), shard_size)
    paths = [f"group1-shard{number}of{len(starts)}.bin" for number in range(1, len(starts) + 1)]
    folder.mkdir(exist_ok=True)
    for path, start in zip(paths, starts, strict=True):
        (folder / path).write_bytes(content[start : start + shard_size])
    (folder / "model.json").write_text(
        json.dumps(model | {"weightsManifest": [{"paths": paths, "weights": entries}]})
    )
    return folder


def _stored(array, quantised):
    if array.dtype == object:
        content = b"".join(len(text).to_bytes(4, "little") + text for text in array.ravel())
        return {"shape": array.shape, "dtype": "string"}, content
    array = array.astype({"int64": "int32", "float64": "float32"}.get(array.dtype.name, array.dtype))
    entry = {"shape": array.shape, "dtype": array.dtype.name}
    if quantised:
        steps = {} if quantised == "float16" else {"min": -8, "scale": 0.25}
        entry["quantization"] = {"dtype": quantised, **steps}
        array = np.asarray((array + 8) * 4 if steps else array).astype(quantised)
    return entry, array.tobytes()

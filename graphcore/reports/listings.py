"""What a summary lists in place of inputs and outputs: a checkpoint's entries, or a model's functions."""

import math
from typing import NamedTuple, TypeAlias

from graphcore._core.views.dtype import as_dtype
from graphcore.files.locating import OBJECTS_ENTRY
from graphcore.files.sniffing import SAVED_MODEL
from graphcore.graph import Graph
from graphcore.names import without_port

Sizes: TypeAlias = tuple[int | None, ...] | None

_OPTIMISER_ENDINGS = (
    *("/Adam", "/Adam_1", "/adam_m", "/adam_v", "/Momentum", "/RMSProp", "/RMSProp_1", "/Adagrad"),
    *("/Adadelta", "/Adadelta_1", "/Ftrl", "/Ftrl_1", "/ExponentialMovingAverage"),
    *("beta1_power", "beta2_power"),
)
_COUNTERS = ("global_step", "save_counter/.ATTRIBUTES/VARIABLE_VALUE")


class TensorType(NamedTuple):
    """The dtype and shape of a tensor."""

    dtype: str
    shape: Sizes


class SavedFunction(NamedTuple):
    """A function of a SavedModel, as it was traced."""

    name: str  # as `load` takes it
    inputs: dict[str, TensorType]
    constants: dict[str, object]  # These are the Python values that it was traced with.
    outputs: dict[str, TensorType]


class Count(NamedTuple):
    elements: int
    bytes: int
    others: int  # These are elements that are no weights of the model, such as an optimiser's.


def list_entries(prefix: str) -> tuple[dict[str, TensorType], Count]:
    """Reads no tensor, but refuses a checkpoint whose shards are missing or cut short."""
    from graphcore.files.checkpoints import Checkpoint

    checkpoint = Checkpoint(prefix)
    checkpoint.require_complete()
    entries, elements, size, others = {}, 0, 0, 0
    for name, shape in checkpoint.shapes().items():
        if name == OBJECTS_ENTRY:
            continue
        dtype, count = checkpoint.dtype(name), math.prod(shape)
        entries[name] = TensorType(dtype.name, tuple(shape))
        if not dtype.size or _serves_training(name):
            others += count
        else:
            elements, size = elements + count, size + count * dtype.size
    return entries, Count(elements, size, others)


def _serves_training(entry: str) -> bool:
    is_slot = "/.OPTIMIZER_SLOT/" in entry or entry.endswith(_OPTIMISER_ENDINGS)
    return is_slot or entry in _COUNTERS or "optimizer" in entry.split("/")


def list_functions(graph: Graph) -> tuple[list[SavedFunction], Count]:
    """Lists the functions of a SavedModel, and counts the variables that they use in inference.

    A graph that has lost its saver to an edit has none listed, since it is no longer the saved model.
    """
    source = next(iter(graph._model.sources), None)
    if source is None or source.kind != SAVED_MODEL:
        return [], Count(0, 0, 0)
    from graphcore.files.reading import read_part
    from graphcore.messages import MetaGraphDef
    from graphcore.model.saved_functions import describe_spec, list_traces

    meta_graph = read_part(source, MetaGraphDef, source.meta_graph_rest)
    if graph._find_operation(without_port(meta_graph.saver_def.restore_op_name)) is None:
        return [], Count(0, 0, 0)
    saved = meta_graph.object_graph_def
    traces = [trace for each in list_traces(saved).values() for trace in each]
    functions = []
    for trace in traces:
        inputs, outputs = (
            {key: TensorType(*describe_spec(spec)) for key, spec in side.items()}
            for side in (trace.inputs, trace.outputs)
        )
        functions.append(SavedFunction(trace.name, inputs, trace.constants, outputs))
    inference = (saved.concrete_functions[one.concrete_name] for one in traces if not one.is_training)
    used = {number for concrete in inference for number in concrete.bound_inputs}
    elements = size = others = 0
    for number, node in enumerate(saved.nodes):
        if node.HasField("variable"):
            count = math.prod(max(dim.size, 0) for dim in node.variable.shape.dim)
            if number in used:
                elements, size = elements + count, size + count * _element_size(node.variable.dtype)
            else:
                others += count
    return functions, Count(elements, size, others)


def _element_size(dtype: int) -> int:
    try:
        return as_dtype(dtype).size
    except TypeError:
        return 0

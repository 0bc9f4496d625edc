"""Chooses the signatures that a SavedModel is written with."""

from collections.abc import Iterable, Mapping

from graphcore._core.ops.traits import INPUT_OPS, VARIABLE_OPS
from graphcore._core.passes import state_queries
from graphcore._core.views.elements import Tensor
from graphcore.graph import Graph
from graphcore.lookup import Named, find_tensor, listed
from graphcore.messages import SignatureDef
from graphcore.model.record import model_of
from graphcore.model.signatures import DEFAULT_SIGNATURE, input_keys, served_names, tensors_by_key
from graphcore.transforms import serving
from graphcore.transforms.cutting import cut
from graphcore.transforms.edit import require_graph
from graphcore.transforms.old_savers import without_savers

Tensors = Mapping[str, Named] | Named | Iterable[Named] | None

_VARIABLE_QUERIES = ("Identity", "IsVariableInitialized", "ReadVariableOp", "VarIsInitializedOp")


def signatures_for(graph: Graph, outputs: Tensors, inputs: Tensors = None) -> dict[str, SignatureDef]:
    """Returns the graph's signatures, with a new default if it has none or if tensors are given."""
    require_graph(graph)
    titles = served_names(graph.signatures)
    if outputs is None and inputs is None and titles:
        return dict(graph.signatures)
    if isinstance(outputs, Mapping):
        ends = _by_key(graph, outputs, as_output=True)
    elif outputs is not None:
        ends = serving.keyed_outputs(
            graph, (find_tensor(graph, one, as_output=True) for one in listed(outputs))
        )
    elif titles:
        ends = tensors_by_key(graph, graph.signatures[titles[0]].outputs)
    else:
        ends = serving.keyed_outputs(graph, map(graph.get_tensor_by_name, _final_tensors(graph)))
    if not ends:
        raise ValueError("Cannot export: the graph has no signature, and no outputs to make one of.")
    fed = {} if inputs is None else _fed_tensors(graph, inputs, list(ends.values()))
    return {**graph.signatures, DEFAULT_SIGNATURE: serving.new_signature(graph, ends, fed)}


def _by_key(graph: Graph, given: Mapping[str, Named], as_output: bool) -> dict[str, Tensor]:
    for key in given:
        if not isinstance(key, str) or not key:
            raise ValueError(f"Cannot export: {key!r} cannot be a signature's key. Give a word.")
    return {key: find_tensor(graph, named, as_output) for key, named in given.items()}


def _fed_tensors(
    graph: Graph, inputs: Mapping[str, Named] | Named | Iterable[Named], ends: list[Tensor]
) -> dict[str, Tensor]:
    if isinstance(inputs, Mapping):
        fed = _by_key(graph, inputs, as_output=False)
    else:
        fed = serving.keyed((find_tensor(graph, one) for one in listed(inputs)), input_keys(model_of(graph)))
    keys: dict[Tensor, str] = {}
    for key, tensor in fed.items():
        if keys.setdefault(tensor, key) != key:
            raise ValueError(
                f"Cannot export: {tensor.name!r} is both the input {keys[tensor]!r} and {key!r}."
            )
        if not tensor.dtype.is_numpy_compatible:
            raise ValueError(
                f"Cannot export: no caller can send {tensor.name!r}, of dtype {tensor.dtype.name}."
            )
    if computed := [tensor for tensor in keys if tensor.op.type not in INPUT_OPS]:
        cut(graph, computed, ends)  # It refuses a tensor that cannot be fed, such as one in a loop.
    return fed


def _final_tensors(graph: Graph) -> list[str]:
    """Lists the tensors that nothing reads, less those that only set up, save or look at variables."""
    graph = without_savers(graph)
    init_ops = model_of(graph).init_ops
    ops = {name: graph.get_tensor_by_name(name).op for name in state_queries.final_tensors(graph)}
    return [
        name
        for name, op in ops.items()
        if op.name not in init_ops
        and op.type != "Assign"
        and not (op.type in _VARIABLE_QUERIES and op.inputs[0].op.type in VARIABLE_OPS)
    ]

"""Has a model's record follow the edits that are made in place. Each step can be undone with them."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from graphcore._core.views.tensor_shape import TensorShape
from graphcore.model import undoable
from graphcore.names import without_port

if TYPE_CHECKING:
    from graphcore.graph import Graph
    from graphcore.messages import TensorInfo
    from graphcore.model.bindings import StateKey
    from graphcore.model.record import Model
    from graphcore.model.signature_index import SignatureIndex


def names_nodes(graph: Graph) -> bool:
    """Tells whether the record names any node, which that of a bare GraphDef mostly does not."""
    model = graph._model
    return bool(model.has_signatures or model.init_ops or model.assets or model.former_input_keys)


def keep_signatures(graph: Graph) -> None:
    """Has a rollback put the signatures back, which users may change as they like within a block."""
    model = graph._model
    if not model.has_signatures:
        graph._on_rollback(model.signatures.clear)
    elif model.signature_index is None:  # An index takes a snapshot itself, once somebody asks for them.
        from graphcore.model.signature_index import snapshot_signatures  # protobuf is slow to import

        graph._on_rollback(snapshot_signatures(model))


def follow_rename(graph: Graph, old: str, new: str) -> None:
    if graph._root is not graph:
        return
    model = graph._model
    if model.collections:
        undoable.extend(graph, model.renames, [{old: new}])
    if not names_nodes(graph):
        return
    if model.has_signatures:
        index = _index(graph)
        for entry, field, name in index.uses_of(old):
            index.set_name(entry, field, new + name.removeprefix(old))
    for tensors in _by_tensor(model):
        for name in [name for name in tensors if without_port(name) == old]:
            undoable.update(graph, tensors, {new + name.removeprefix(old): tensors[name], name: None})
    if old in model.init_ops:
        undoable.set_field(graph, "init_ops", [new if name == old else name for name in model.init_ops])


def follow_state(graph: Graph, old: StateKey, new: StateKey, is_shared: bool) -> None:
    """A variable or table keeps its value under a new key. Other nodes may still have a shared one."""
    bindings = graph._root._model.bindings
    if old != new and old in bindings:
        undoable.update(graph, bindings, {new: bindings[old], old: bindings[old] if is_shared else None})


def follow_replacement(graph: Graph, old: str, new: str) -> bool:
    """Has the signatures give another tensor. Tells whether any gave the old one."""
    index, is_found = _index(graph), False
    for entry, field, name in index.uses_of(without_port(old)):
        if entry.side == "outputs" and name in (old, old.removesuffix(":0")):
            index.set_name(entry, field, new)
            is_found = True
    return is_found


def follow_changes(graph: Graph, nodes: Collection[str]) -> None:
    """These nodes were removed, or may have other outputs. Refuses the loss of a signature's output."""
    model = graph._model

    def is_gone(name: str) -> bool:
        return without_port(name) in nodes and name not in graph

    if model.has_signatures:
        index = _index(graph)
        for entry, _, name in (use for node in sorted(nodes) for use in index.uses_of(node)):
            index.save(entry)
            title, side, key = entry
            if not is_gone(name):
                _describe(index.infos(entry)[key], graph)
            elif title.startswith("__saved_model_"):
                del index.signatures[title]
            elif side == "inputs":
                del index.infos(entry)[key]
                index.signatures[title].defaults.pop(key, None)
            else:
                raise ValueError(f"{name!r} is removed, but signature {title!r} still gives it as {key!r}")
    for tensors in _by_tensor(model):
        undoable.update(graph, tensors, dict.fromkeys(filter(is_gone, tensors)))
    if any(map(is_gone, model.init_ops)):
        undoable.set_field(graph, "init_ops", [name for name in model.init_ops if not is_gone(name)])


def _by_tensor(model: Model) -> list[dict[str, Any]]:
    """Lists the parts of the record whose keys are the names of tensors."""
    return [model.assets, model.former_input_keys]


def _describe(info: TensorInfo, graph: Graph) -> None:
    if (tensor := graph._find_tensor(info.name)) is not None:
        info.dtype = tensor.dtype.base_dtype.as_datatype_enum
        if tensor.shape._sizes != TensorShape(info.tensor_shape)._sizes:
            info.tensor_shape.CopyFrom(tensor.shape.as_proto())


def _index(graph: Graph) -> SignatureIndex:
    from graphcore.model.signature_index import index_of  # protobuf is slow to import

    return index_of(graph)

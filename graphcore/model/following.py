"""Has a model's record follow the edits that are made in place. Each step can be undone with them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from graphcore._core.passes.state_queries import state_holders
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.model import undoable
from graphcore.model.record import Model, model_of
from graphcore.names import without_port
from graphcore.wording import some

if TYPE_CHECKING:
    from graphcore.graph import Graph
    from graphcore.messages import TensorInfo
    from graphcore.model.bindings import StateKey
    from graphcore.model.signature_index import Entry, SignatureIndex


def names_nodes(graph: Graph) -> bool:
    """Tells whether the record names any node, which that of a bare GraphDef mostly does not."""
    model = graph._model
    return bool(model.has_signatures or model.init_ops or model.collections or _by_tensor(model))


def keep_signatures(graph: Graph) -> None:
    """Has a rollback put the signatures back, which users may change as they like within a block."""
    model = graph._model
    if not model.has_signatures:
        graph._on_rollback(model.signatures.clear)
    elif model.signature_index is None:  # An index takes a snapshot itself, once somebody asks for them.
        from graphcore.model.signature_index import snapshot_signatures  # protobuf is slow to import

        graph._on_rollback(snapshot_signatures(model))


def follow_rename(graph: Graph, old: str, new: str, num_outputs: int) -> None:
    if graph._root is not graph:
        return
    model = graph._model
    if model.collections:
        undoable.extend(graph, model.renames, [{old: new}])
    if model.has_signatures:
        index = _index(graph)
        for entry, field, name in index.uses_of(old):
            index.set_name(entry, field, new + name.removeprefix(old))
    for tensors in _by_tensor(model):
        for name in _keys_of(tensors, old, num_outputs):
            undoable.update(graph, tensors, {new + name.removeprefix(old): tensors[name], name: None})
    if old in model.init_ops:
        undoable.set_field(graph, "init_ops", [new if name == old else name for name in model.init_ops])


def follow_state(graph: Graph, old: StateKey, new: StateKey, is_shared: bool) -> None:
    """A variable or table keeps its value under a new key. Other nodes may still have a shared one."""
    root = graph._root
    bindings = root._model.bindings
    undoable.update(graph, root._model.taken_keys, {new: True})
    if old == new or old not in bindings:
        return
    moved = bindings[old]
    if bindings.get(new, moved) is not moved:
        names = [name for _, name, _, key in state_holders(root) if key == new]
        if len(names) > 1 and (moved.origin.checkpoint or moved.value is not None):
            raise ValueError(
                f"Cannot make the edit: nodes {some(map(repr, names))} would have one shared name, but they "
                "have different contents. To have them share one's, use replace_uses."
            )
        moved = bindings[new] if len(names) > 1 else moved
    undoable.update(graph, bindings, {new: moved, old: bindings[old] if is_shared else None})


def prepare_removal(graph: Graph, key: StateKey) -> None:
    """A node with this key is about to go. Newer nodes that share its contents must keep them."""
    if key in graph._model.bindings:
        model_of(graph)


def follow_replacement(graph: Graph, old: str, new: str) -> list[Entry]:
    """Has the signatures give another tensor. Lists the entries that gave the old one."""
    index, found = _index(graph), []
    for entry, field, name in index.uses_of(without_port(old)):
        if entry.side == "outputs" and name in (old, old.removesuffix(":0")):
            index.set_name(entry, field, new)
            found.append(entry)
    return found


def describe_entries(graph: Graph, entries: Iterable[Entry]) -> None:
    """Gives those of the entries that are still there the dtypes and shapes of their tensors."""
    index = _index(graph)
    for entry in entries:
        if entry.key in (infos := index.infos(entry)):
            index.save(entry)
            _describe(infos[entry.key], graph)


def follow_changes(graph: Graph, nodes: Mapping[str, int]) -> None:
    """Refuses the loss of a signature's output.

    `nodes` were removed, or may have other outputs. Each comes with the most outputs that it has had.
    """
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
        keys = (name for node, count in nodes.items() for name in _keys_of(tensors, node, count))
        undoable.update(graph, tensors, dict.fromkeys(filter(is_gone, keys)))
    if model.collections and (gone := list(filter(is_gone, nodes))):
        undoable.extend(graph, model.renames, [dict.fromkeys(gone, "")])
    if any(map(is_gone, model.init_ops)):
        undoable.set_field(graph, "init_ops", [name for name in model.init_ops if not is_gone(name)])


def _by_tensor(model: Model) -> list[dict[str, Any]]:
    """Lists the parts of the record whose keys are the names of tensors."""
    return [tensors for tensors in (model.assets, model.former_input_keys) if tensors]


def _keys_of(tensors: Mapping[str, object], node: str, num_outputs: int) -> list[str]:
    """A signature may call a node without outputs "a:0"."""
    return [name for port in range(max(num_outputs, 1)) if (name := f"{node}:{port}") in tensors]


def _describe(info: TensorInfo, graph: Graph) -> None:
    if (tensor := graph._find_tensor(info.name)) is not None:
        info.dtype = tensor.dtype.base_dtype.as_datatype_enum
        if tensor.shape._sizes != TensorShape(info.tensor_shape)._sizes:
            info.tensor_shape.CopyFrom(tensor.shape.as_proto())


def _index(graph: Graph) -> SignatureIndex:
    from graphcore.model.signature_index import index_of  # protobuf is slow to import

    return index_of(graph)

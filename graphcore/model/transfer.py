"""Carries a model's record over to an edited graph, into a graph that imports it, and into a saved file."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from functools import partial

from graphcore._core.importer.importer import Importer
from graphcore._core.passes import state_queries
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.views.elements import Operation
from graphcore.errors import InvalidArgumentError
from graphcore.model import undoable
from graphcore.model.bindings import StateKey
from graphcore.model.record import Model, model_of
from graphcore.model.stored_files import NodeBatch
from graphcore.wording import some

TYPE_CHECKING = False  # importing typing would slow saving
if TYPE_CHECKING:
    from graphcore.graph import Graph

_SHARED_IN_FUNCTION = "a function of one of the merged models names it by a shared name that both have"


def carry_over(original: Graph, edited: Graph, moved: Mapping[str, str], replaced: Collection[str]) -> None:
    """Gives an edited graph what is left of the original's model.

    `moved` has the new name of each tensor that changed its name, and `replaced` the tensors that can no
    longer be fed, all spelled "a:0".
    """
    old = model_of(original)
    edited._model = new = Model()
    new.sources, new.tags, new.other_files = list(old.sources), old.tags, list(old.other_files)
    new.noted_nodes, new.parsed_signatures = edited._num_rows, {}
    if old.bindings:
        keys = (holder[3] for holder in state_queries.state_holders(edited))
        new.bindings = {key: old.bindings[key] for key in keys if key in old.bindings}
    new.init_ops = [name for name in old.init_ops if edited._find_operation(name)]
    new.collections, new.renames = list(old.collections), list(old.renames)
    _take_user_collections(edited, original)
    if new.collections:
        new.renames.append({**dict.fromkeys(state_queries.lost_names(original, edited), ""), **moved})

    def new_name(name: str) -> str | None:
        name = moved.get(name, name)
        return None if edited._find_tensor(name) is None else name

    new.assets = {
        name: asset for was, asset in old.assets.items() if was not in replaced and (name := new_name(was))
    }
    if old.has_signatures or old.former_input_keys:
        from graphcore.model.signatures import input_keys, remap_signatures  # protobuf is slow to import

        def follow(name: str, is_input: bool) -> str | None:
            if is_input and name in replaced:
                return None
            return name if name.endswith(":0") and _is_action(edited, name[:-2]) else new_name(name)

        new.parsed_signatures = remap_signatures(old.signatures, follow)
        new.former_input_keys = {
            name: key for was, key in input_keys(old).items() if (name := follow(was, True))
        }


def _is_action(graph: Graph, name: str) -> bool:
    """A signature may name a node without outputs, such as an init op or a training step."""
    op = graph._find_operation(name)
    return op is not None and not op.outputs


def _take_user_collections(graph: Graph, original: Graph) -> None:
    if original._collections:
        from graphcore.model.stored_collections import note_collections, users_collections

        note_collections(graph, users_collections(original))


def copy_for_import(source: Graph, copy: Graph) -> None:
    """Fills a new graph. An import reads that, so it neither waits for the source nor sees later edits."""
    with source._transaction():
        model = model_of(source)
        copy._copy_rows(source)
        copy._model = model.copy()
        _take_user_collections(copy, source)


def merge_into(target: Graph, source: Graph, importer: Importer, first_node: int, prefix: str) -> None:
    """Adds the model of a private copy that has just been imported, as the nodes from `first_node` on."""
    old, new = source._model, target._model
    imported = partial(imported_operation, target, importer)

    def follow(name: str, is_input: bool) -> str | None:
        try:
            node, port = importer.find_tensor(name)
        except InvalidArgumentError:
            return None
        return None if is_input and node < first_node else target._tensor_at(node, port).name

    def follow_any(name: str) -> str | None:
        if ":" in name:
            return follow(name, False)
        op = imported(name)
        return None if op is None else op.name

    if old.has_signatures or old.former_input_keys:
        from graphcore.model.signatures import merge_signatures  # protobuf is slow to import

        merge_signatures(target, old, follow, prefix)
    if not new.sources:
        new.parsed_signatures = new.signatures  # Otherwise they would be read from the first source.
    if old.bindings:
        _merge_bindings(target, source, importer, first_node)
    if old.collections:
        from graphcore.model.stored_collections import collections_of, note_collections, renamed_collections

        note_collections(target, renamed_collections(collections_of(source, old), follow_any))
    assets = {name: asset for was, asset in old.assets.items() if (name := follow(was, True))}
    undoable.update(target, new.assets, assets)
    undoable.extend(target, new.init_ops, filter(None, map(follow_any, old.init_ops)))
    undoable.extend(target, new.other_files, [one for one in old.other_files if one not in new.other_files])
    undoable.extend(target, new.sources, [one for one in old.sources if one not in new.sources])
    undoable.set_field(target, "tags", new.tags if first_node else old.tags)
    undoable.set_field(target, "noted_nodes", target._num_rows)


def _merge_bindings(target: Graph, source: Graph, importer: Importer, first_node: int) -> None:
    old, new = source._model.bindings, target._model.bindings
    keys = {node: key for node, _, _, key in state_queries.state_holders(target, first_node)}
    holders = [holder for holder in state_queries.state_holders(source) if holder[3] in old]
    new_keys = {
        key: keys[op._id - 1]
        for node, name, _, key in holders
        if node >= 0 and (op := imported_operation(target, importer, name))
    }
    undoable.update(target, new, {new_key: old[key] for key, new_key in new_keys.items()})
    in_functions = [key for node, _, _, key in holders if node < 0]
    if any(new_keys.get(key, key) != key for key in in_functions):
        in_functions = _keys_in_called_functions(source, in_functions)
    for key in in_functions:
        binding = new.get(key, old[key])
        if binding.origin.identity != old[key].origin.identity or binding.value is not old[key].value:
            binding = binding._replace(fault=_SHARED_IN_FUNCTION, value=None)
        undoable.update(target, new, {key: binding})


def _keys_in_called_functions(copy: Graph, keys: list[StateKey]) -> list[StateKey]:
    """A TensorFlow 2 model has a function that makes each table, which only its Python loader calls."""
    drop_unused_functions(copy._module)
    called = {key for node, _, _, key in state_queries.state_holders(copy) if node < 0}
    return [key for key in keys if key in called]


def marks_to_save(graph: Graph, with_bindings: bool = True) -> dict[int, bytes]:
    """Returns the marks that a GraphDef needs to say what the record says, by node."""
    graph._require_sound()
    if _needs_no_marks(graph):
        return {}
    model = model_of(graph)
    from graphcore.model.marks import AssetMark, mark_asset, write_marks

    holders = state_queries.state_holders(graph) if with_bindings else []
    bindings = {
        node: model.bindings[key] for node, _, _, key in holders if node >= 0 and key in model.bindings
    }
    if given := [graph._operation_at(node).name for node, one in bindings.items() if one.value is not None]:
        message = (
            f"TensorFlow will not see the new value of {some(map(repr, given))} in a bare GraphDef; only "
            "graphcore does. Freeze the graph, or use export_saved_model or export_meta_graph."
        )
        warnings.warn(message, stacklevel=3)
    init_ops = [graph.get_operation_by_name(name)._id - 1 for name in model.init_ops]
    assets: dict[int, list[AssetMark]] = {}
    for name, asset in model.assets.items():
        tensor = graph.get_tensor_by_name(name)
        assets.setdefault(tensor.op._id - 1, []).append(mark_asset(tensor.value_index, asset))
    return write_marks(bindings, init_ops, assets)


def _needs_no_marks(graph: Graph) -> bool:
    """Tells whether the record holds only guesses that a reader of the bare nodes will make again."""
    model, whole = graph._model, NodeBatch(range(graph._num_rows))
    batches = model.pending_batches + [whole] * (model.noted_nodes < graph._num_rows)
    if len(batches) == 1 and model.is_blank and batches[0].says_nothing(graph):
        return True  # The guesses have not even been made.
    model = model_of(graph)
    if model.is_blank:
        return True
    origins = {binding.origin for binding in model.bindings.values()}
    if model.init_ops or model.assets or len(origins) > 1 or not origins.pop().is_guessed:
        return False
    from graphcore.messages import MetaGraphDef
    from graphcore.model.restore_ops import find_bindings

    guessed = find_bindings(graph, whole, MetaGraphDef(), state_queries.state_holders(graph), {})
    pairs = ((model.bindings.get(key, one), one) for key, one in guessed.items())
    return all(ours.value is None and ours.entries == guess.entries for ours, guess in pairs)


def imported_operation(graph: Graph, importer: Importer, name: str) -> Operation | None:
    """Finds the copy of a node, or returns None if the input map has replaced that node."""
    try:
        return graph._operation_at(importer.find_node(name))
    except InvalidArgumentError:
        return None

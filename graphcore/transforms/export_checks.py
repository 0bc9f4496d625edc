"""Refuses an export that would leave a variable or a table without its contents."""

from collections.abc import Collection, Mapping

from graphcore._core.ops.traits import ASSIGNMENT_OPS, VARIABLE_OPS
from graphcore._core.passes import state_queries
from graphcore._core.passes.needed_inputs import unfed_placeholders
from graphcore._core.views.elements import Operation
from graphcore.graph import Graph
from graphcore.model.record import model_of
from graphcore.model.stored_collections import GLOBAL_VARIABLES, LOCAL_VARIABLES
from graphcore.model.stored_files import Asset
from graphcore.names import without_port
from graphcore.transforms.saved_state import SavedState
from graphcore.transforms.state import InlinedSubgraph, describe_resource, is_never_filled, is_restored
from graphcore.wording import some


def require_servable(graph: Graph, state: SavedState, served: list[str]) -> None:
    """The checkpoint or the init op has to set up each variable and table that the nodes `served` use."""
    model = model_of(graph)
    if unfed := unfed_placeholders(graph, model.init_ops, set(model.assets)):
        raise ValueError(f"Cannot export: the init op needs {some(map(repr, unfed))}, which no loader feeds.")
    if all(key in state.keys for *_, key in state_queries.state_holders(graph)):
        return
    part = InlinedSubgraph(graph, served + model.init_ops)
    setup = state_queries.upstream(part.module, model.init_ops)
    unset, lost, empty = [], [], []
    for one in (one for one in part.tracer.resources.values() if one.key not in state.keys):
        steps, was_restored = {use.op for use in one.uses if use.top in setup}, is_restored(one, model)
        if one.is_variable:
            # A variable that no checkpoint ever filled may be one that the outputs set before they read it.
            writes = steps if was_restored else {use.op for use in one.uses}
            if not writes & ASSIGNMENT_OPS and (was_restored or not steps):
                unset.append(one.name)
        elif was_restored and one.uses:
            lost.append(describe_resource(one))
        elif is_never_filled(one):
            empty.append(describe_resource(one))
    _refuse_any(unset, lost)
    if empty:
        raise ValueError(f"Cannot export: no node fills {some(empty)}.")


def needed_assets(graph: Graph, served: list[str]) -> dict[str, Asset]:
    """Leaves out each asset that the model came without, and that the nodes `served` do not need."""
    assets = graph.assets
    if any(asset.was_missing for asset in assets.values()):
        part = InlinedSubgraph(graph, served, model_of(graph).init_ops)
        assets = {
            name: one for name, one in assets.items() if not one.was_missing or without_port(name) in part
        }
    return assets


def require_trainable(
    graph: Graph, with_savers: Graph, state: SavedState, members: Mapping[str, Collection[Operation]]
) -> None:
    """Each variable and table that was restored before, or that is new, must be in the checkpoint."""
    model = model_of(graph)
    setup = state_queries.upstream(graph._module, model.init_ops)
    unset, lost = [], []
    for node, name, op_type, key in state_queries.state_holders(graph):
        if node < 0 or node in setup or key in state.keys or key not in model.bindings:
            continue
        op, binding = graph._operation_at(node), model.bindings[key]
        # A saver may restore a value in a way that names no entry, as by computing it.
        users = (with_savers._find_operation(name) or op).outputs[0].consumers()
        had_saver = not all(graph._find_operation(one.name) for one in users)
        if not (binding.entries or binding.fault or had_saver):
            continue
        if op_type not in VARIABLE_OPS:
            lost += [repr(name)] if op.outputs[0].consumers() else []
        # Where no saver says which variables it restores, those that the checkpoint lacks may be local ones.
        elif op not in members[LOCAL_VARIABLES] and (
            op in members[GLOBAL_VARIABLES] or not binding.origin.checkpoint
        ):
            unset.append(name)
    _refuse_any(unset, lost)


def _refuse_any(unset: list[str], lost: list[str]) -> None:
    if unset:
        raise ValueError(
            f"Cannot export: no checkpoint of the graph has a value for {some(map(repr, unset))}. "
            "Load the model with its checkpoint, or give each such variable a value with set_value."
        )
    if lost:
        raise ValueError(
            f"Cannot export: the contents of {some(lost)} would be lost, since no checkpoint of the graph "
            "holds them as arrays. Load the model with its checkpoint, or cut the graph where they are read."
        )

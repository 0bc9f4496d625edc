"""Decides which variables and tables can be frozen, and advises on doing without those that cannot."""

from collections.abc import Callable, Collection, Container
from typing import NamedTuple

from graphcore._core.ops.traits import INPUT_OPS
from graphcore._core.passes import state_queries
from graphcore._core.passes.idle_writes import observed_reads
from graphcore._core.passes.initialisers import describe_values
from graphcore._core.passes.resources import Resource
from graphcore.graph import Graph
from graphcore.model.record import Model, model_of
from graphcore.names import without_port
from graphcore.transforms.state import (
    InlinedSubgraph,
    describe_resource,
    describe_use,
    is_never_filled,
    is_restored,
    is_table,
    obstacle,
)
from graphcore.wording import some

_PLAIN_READS = ("Identity", "ReadVariableOp", "ResourceGather", "ResourceGatherNd")
_PASSING_OPS = ("Identity", "IdentityN")


class InitialValues(NamedTuple):
    """The variables that a model's init op sets."""

    computed: dict[Resource, str]  # Each takes the value of a tensor, whatever the checkpoint holds.
    drawn: set[Resource]  # These are set at random, so they take the checkpoint's value.


def find_initial_values(part: InlinedSubgraph, served: list[str], model: Model) -> InitialValues:
    """Clears `is_frozen` of each variable whose value only running can tell, such as an asset's text."""
    found = InitialValues({}, set())
    if not part.init_ops:
        return found
    serving = state_queries.upstream(part.module, served)
    variables = (one for one in part.tracer.resources.values() if one.is_variable and len(one.uses) == 1)
    writes = {one: one.uses[0].top for one in variables if one.uses[0].top not in serving}
    assigned = state_queries.assigned_tensors(part.module, list(writes.values()))
    sources = {variable: source for variable, source in zip(writes, assigned, strict=True) if source}
    holders = [holder for variable in sources for holder in variable.holders]
    assets = [name for name in map(without_port, model.assets) if name in part]
    facts = describe_values(part.module, list(map(without_port, sources.values())), holders, assets)
    for (variable, source), flags in zip(sources.items(), facts, strict=True):
        is_drawn, is_stateful, reads_one_that_is_set, reads_asset = flags
        if reads_one_that_is_set and _reads(part, source, variable):
            continue
        # A loader feeds the path of an asset to the init op alone.
        serves_path = reads_asset and not serving.keys().isdisjoint(variable.reads)
        if is_drawn and variable.key in model.bindings and model.bindings[variable.key].entries:
            found.drawn.add(variable)
        elif not (is_stateful or reads_one_that_is_set or serves_path):
            found.computed[variable] = source
        else:
            variable.is_frozen = False
    return found


def _reads(part: InlinedSubgraph, tensor: str, variable: Resource) -> bool:
    needs = state_queries.upstream(part.module, [without_port(tensor)], by_data=True)
    return any(holder in needs for holder in variable.holders)


def observed_variables(graph: Graph, part: InlinedSubgraph, nodes: list[str]) -> dict[Resource, list[int]]:
    """Maps each written variable to the nodes through which `nodes` or the init op can observe it."""
    actions = [name for name in nodes if (op := graph._find_operation(name)) and not op.outputs]
    return observed_reads(part.tracer, nodes, actions + part.init_ops)


def require_freezable(
    graph: Graph,
    part: InlinedSubgraph,
    nodes: list[str],
    initialised: Collection[Resource],
    cut_helps: Callable[[list[str]], bool] | None,
) -> None:
    """Raises ValueError with every variable and table that prevents freezing what `nodes` need.

    The init op's writes to the variables `initialised` are no fault. `cut_helps` tries a cut at some tensors.
    """
    model = model_of(graph)
    observed = observed_variables(graph, part, nodes)
    setup = state_queries.upstream(part.module, part.init_ops)
    faults = {
        resource: fault
        for resource in part.tracer.resources.values()
        if (resource.uses or resource.function)
        and resource not in initialised
        and (fault := _fault(resource, bool(observed.get(resource)), model, setup))
    }
    if not faults:
        return
    advice = ""
    tensors = _tensors_to_cut_at(part, nodes, {resource: observed.get(resource, []) for resource in faults})
    if tensors and cut_helps and cut_helps(tensors):
        is_inside_calls = any(graph._find_tensor(name) is None for name in tensors)
        first = ", after inline_functions," if is_inside_calls else ""
        advice = f" To do without, cut the graph{first} at {', '.join(map(repr, tensors))}."
    if any(resource.is_variable and not obstacle(resource) for resource in faults):
        advice += " To pass state in and out instead, use expose_state first, or the option --expose-state."
    if any(resource.is_variable and resource.uses for resource in faults):
        advice += _advice_on_training(part, graph)
    kinds = ([faults[one] for one in faults if one.is_variable is flag] for flag in (False, True))
    causes = "; ".join(some(kind, "; ") for kind in kinds if kind)  # Neither kind crowds out the other.
    raise ValueError(f"Cannot freeze: {causes}.{advice}")


def _tensors_to_cut_at(
    part: InlinedSubgraph, nodes: list[str], observed: dict[Resource, list[int]]
) -> list[str]:
    """Lists the values that come out of these resources, unless a cut there would take the model away."""
    ops = state_queries.upstream(part.module, nodes)
    tops: list[int] = []
    for resource, reads in observed.items():
        uses = [use.top for use in resource.uses if not use.is_in_function]
        if any(ops.get(top) not in _PLAIN_READS for top in set(reads).difference(uses) if top in ops):
            return []
        tops += [top for top in uses + reads if top in ops]
    tensors = state_queries.tensors_read_from(part.module, dict.fromkeys(tops))
    by_data = state_queries.upstream(part.module, nodes, by_data=True)
    computing = {node for node, op in by_data.items() if op not in _PASSING_OPS}
    cut_off = state_queries.upstream(part.module, [without_port(name) for name in tensors], by_data=True)
    return tensors if computing.difference(cut_off) else []


def _advice_on_training(part: InlinedSubgraph, graph: Graph) -> str:
    inputs = (op.outputs[0] for kind in INPUT_OPS for op in graph._operations_of_type(kind))
    flags = [one for one in inputs if one.dtype.is_bool and not one.shape.rank and one.op.name in part]
    if not flags:
        return ""
    guess = some((repr(flag.name) for flag in flags), " or ")
    return f" If only training does this, use fix_inputs on the input that chooses training: perhaps {guess}."


def _fault(resource: Resource, is_observed: bool, model: Model, setup: Container[int]) -> str | None:
    subject = describe_resource(resource)
    if not resource.is_variable:
        if is_restored(resource, model):
            is_lost = resource.uses and not is_table(resource)
            return f"the contents of {subject} would be lost" if is_lost else None
        return f"no node fills {subject}" if is_never_filled(resource) else None
    if not resource.is_frozen:
        return None
    if (fault := obstacle(resource)) or not is_observed:
        return fault
    if served := [use for use in resource.uses if use.top not in setup]:
        return f"the outputs write {subject}, in {describe_use(served[0])}"
    return f"the init op writes {subject}, in {describe_use(resource.uses[0])}"

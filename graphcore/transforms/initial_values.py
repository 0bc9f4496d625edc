"""Decides what becomes of each variable that the model's init op sets, when the model is frozen."""

from typing import NamedTuple

from graphcore._core.passes import state_queries
from graphcore._core.passes.initialisers import describe_value
from graphcore._core.passes.resources import Resource
from graphcore.model.record import Model
from graphcore.transforms.state import InlinedSubgraph


class InitialValues(NamedTuple):
    computed: dict[Resource, str]  # the tensor whose value each takes, whatever the checkpoint holds
    drawn: set[Resource]  # set at random, which defines no value, so that the checkpoint's is used


def find_initial_values(part: InlinedSubgraph, served: list[str], model: Model) -> InitialValues:
    """A variable whose value only running can tell, such as the text of an asset, stays a variable."""
    found = InitialValues({}, set())
    if not part.init_ops:
        return found
    serving = state_queries.upstream(part.module, served)
    variables = (one for one in part.tracer.resources.values() if one.is_variable and len(one.uses) == 1)
    sources = {
        variable: source
        for variable in variables
        if variable.uses[0].top not in serving
        and (source := state_queries.assigned_from(part.module, variable.uses[0].top))
    }
    holders = {holder for variable in sources for holder in variable.holders}
    for variable, source in sources.items():
        needs, is_drawn, is_pure = describe_value(part.module, source.rpartition(":")[0])
        if not needs.isdisjoint(variable.holders):
            continue
        # A loader feeds the path of an asset to the init op alone.
        holds_path = any(f"{part.module.graph.name_of(node)}:0" in model.assets for node in needs)
        if is_drawn and variable.key in model.bindings and model.bindings[variable.key].entries:
            found.drawn.add(variable)
        elif is_pure and needs.isdisjoint(holders) and not (holds_path and serving.keys() & variable.reads):
            found.computed[variable] = source
        else:
            variable.is_frozen = False
    return found

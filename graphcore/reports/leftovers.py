"""What training leaves in a graph that makes it a poor one to serve."""

from collections.abc import Iterable
from typing import NamedTuple

from graphcore.lookup import Named, find_output, listed
from graphcore.reports.node_roles import NodeRoles
from graphcore.reports.op_groups import leftover_kind
from graphcore.reports.opening import Model, Tags, as_graph
from graphcore.reports.outputs import Outputs


class Leftover(NamedTuple):
    kind: str  # "random op", "batch norm in training mode", "queue" or "iterator"
    node: str
    op: str
    function: str | None  # that the node is in


def training_leftovers(
    graph: Model, outputs: Iterable[Named] | None = None, tags: Tags = None
) -> list[Leftover]:
    """Lists the random ops, training batch norms, queues and iterators that the outputs depend on.

    `outputs` defaults to the likeliest ones, as `summarize` ranks them.
    """
    graph = as_graph(graph, tags)
    roles = NodeRoles(graph)
    if outputs is None:
        return leftovers_behind(roles, Outputs(roles).likeliest)
    return leftovers_behind(roles, roles.nodes_of(find_output(graph, named) for named in listed(outputs)))


def leftovers_behind(roles: NodeRoles, outputs: int) -> list[Leftover]:
    # What lies behind a tensor that a signature feeds does not run.
    ends = roles.nodes_of(roles.declared_inputs)
    needed = roles.nodes.upstream(outputs, within=~ends, control=True)
    parts = [(None, roles, needed), *((name, roles.bodies[name], -1) for name in roles.functions_of(needed))]
    return [
        Leftover(leftover_kind(op) or "", node, op, function)
        for function, part, members in parts
        for node, op in part.nodes.labels(part.nodes.in_training_mode(part.where(leftover_kind) & members))
    ]

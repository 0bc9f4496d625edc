"""Guesses which tensors a graph was built to compute."""

import re
from typing import TypeAlias

from graphcore._core.base.limits import MAX_GUESSED_OUTPUTS
from graphcore._core.ops.traits import VARIABLE_OPS
from graphcore._core.views.elements import Operation, Tensor
from graphcore.reports import op_groups
from graphcore.reports.node_roles import NodeRoles, union

Ranking: TypeAlias = dict[Tensor | Operation, str]

_OUTPUT_WORD = re.compile(r"output|logit|pred|prob|softmax|score|detection|result")
_KERAS_OUTPUT = re.compile(r"identity(_\d+)?")
_METRIC_NAME = re.compile(r"(^|[/_])(loss|cost|accuracy|error)(_\d+)?$")


class Outputs:
    """The nodes that may be outputs, by role."""

    def __init__(self, roles: NodeRoles) -> None:
        self._roles = roles
        self._by_role = _candidates(roles)
        declared = roles.nodes_of(roles.declared_outputs)
        self.all = declared | union(self._by_role.values())
        found = (
            members
            for role, members in self._by_role.items()
            if members and role not in op_groups.SUPPORT_ROLES
        )
        self.likeliest = declared or next(found, 0)

    def ranked(self, most: int | None) -> Ranking:
        """Maps tensors to roles, likeliest first: the declared ones, and those of `most` other nodes.

        An unknown op stands for its outputs if nothing reads them, since no file says how many it has.
        """
        roles = self._roles
        role = "signature" if roles.signature_tensors else "returned"
        ranked: Ranking = dict.fromkeys(roles.declared_outputs, role)
        room = self.all.bit_count() if most is None else most
        seen = 0
        for role, members in self._by_role.items():
            chosen = roles.nodes.deepest(members & ~seen, room) if members and room > 0 else 0
            room, seen = room - chosen.bit_count(), seen | members
            for op in _likeliest_first(roles, chosen) if chosen else ():
                tensors = op.outputs[: 1 if op.type in op_groups.FIRST_OUTPUT_ONLY else MAX_GUESSED_OUTPUTS]
                for tensor in tensors:
                    ranked.setdefault(tensor, role)
                if not tensors:
                    ranked[op] = role
        return ranked


def _candidates(roles: NodeRoles) -> dict[str, int]:
    """Gives the nodes of each role, the likeliest role first."""
    nodes, support_nodes, unread = roles.nodes, roles.support_nodes, roles.unread
    working = ~roles.all_support & ~roles.entry_nodes
    losses = _losses(roles) & working
    results = roles.fed & working & ~losses
    loose_ends = results & ~nodes.sources(nodes.upstream(results))
    # Where training only measures a choice of class, the scores are what a user wants.
    loose_ends |= nodes.sources(loose_ends & ~unread & roles.of_ops(op_groups.CHOICES)) & results
    # A count of detections may follow from shapes alone.
    by_shape = nodes.operations(unread & working & nodes.downstream(roles.entry_nodes) & ~roles.fed)
    loose_ends |= nodes.of(op for op in by_shape if "/" not in op.name and _names_output(op.name.lower()))

    # Control flow leaves these nodes without readers, but they are no results.
    awaited = nodes.sources(-1, control=True) & unread
    pivots = nodes.readers(roles.of_ops(["Switch"])) & roles.of_ops(["Identity"])
    # An unknown op's outputs are variants until something reads them.
    handles = (roles.of_dtype("variant") | roles.of_dtype("resource")) & ~roles.where(roles.is_unknown)
    incidental = roles.of_ops(op_groups.BRANCH_AND_LOOP_ENDS) | awaited | pivots | handles
    if roles.trains:  # The answer of a graph that trains depends on its weights.
        learned = nodes.downstream(roles.of_ops(VARIABLE_OPS))
        incidental |= ~learned if loose_ends & learned & ~incidental else 0
    incidental |= _not_returned(roles, loose_ends)
    only_for_support = loose_ends & ~unread & ~nodes.sources(losses)
    measures = only_for_support & roles.scalars
    if loose_ends & ~roles.scalars & ~incidental:  # A number that is added to the loss is a penalty.
        measures |= loose_ends & roles.scalars & nodes.sources(losses)
    stored = only_for_support & nodes.sources(support_nodes["update"] | support_nodes["initialiser"])
    found = {
        "prediction": loose_ends & ~(incidental | measures | stored),
        "loss or metric": (losses & ~nodes.sources(roles.model) | measures & ~stored) & ~incidental,
        "other": unread & working & ~awaited | loose_ends,
        **{role: members & unread for role, members in support_nodes.items()},
    }
    can_be_fetched = (nodes.with_outputs() | roles.where(roles.is_unknown)) & ~nodes.inside_loops()
    return {role: members & can_be_fetched for role, members in found.items()}


def _not_returned(roles: NodeRoles, loose_ends: int) -> int:
    """The graph of a `tf.function` ends in Identity nodes, but keeps what its layers traced in vain."""
    nodes = roles.nodes
    if not nodes.with_attr(roles.entry_nodes, "_user_specified_name"):
        return 0
    identities = nodes.operations(roles.of_ops(["Identity"]) & loose_ends)
    if not any(_KERAS_OUTPUT.fullmatch(op.name.lower()) for op in identities):
        return 0
    # A result may have been renamed, or led on to further nodes.
    results = nodes.of(op for op in nodes.operations(roles.of_ops(["Identity"])) if "/" not in op.name)
    return nodes.of(op for op in nodes.operations(loose_ends & ~nodes.downstream(results)) if "/" in op.name)


def _likeliest_first(roles: NodeRoles, members: int) -> list[Operation]:
    operations, depths = roles.nodes.operations(members), roles.nodes.depths_of(members)
    deepest = max(depths, default=0) or 1
    scores = {op: depth / deepest + _output_score(op) for op, depth in zip(operations, depths, strict=True)}
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _names_output(name: str) -> bool:
    return bool(_OUTPUT_WORD.search(name, name.rfind("/") + 1) or _KERAS_OUTPUT.fullmatch(name))


def _output_score(op: Operation) -> float:
    """Scores how much a node looks like an output. Its depth in the graph adds from 0 to 1 to this."""
    name, outputs = op.name.lower(), op.outputs
    return (
        0.3 * _names_output(name)
        + 0.2 * (op.type in op_groups.LAST_LAYERS)
        + 0.1 * ("/" not in name)
        - 0.4 * (bool(outputs) and outputs[0].shape.rank == 0)
        - 0.4 * (op.type == "Exit" and outputs[0].dtype.is_integer)  # It is mostly a loop's counter.
        - 0.4 * bool(_METRIC_NAME.search(name))
    )


def _losses(roles: NodeRoles) -> int:
    """Returns the nodes that compare the model's answer with labels, or prepare it for that."""
    nodes, fed = roles.nodes, roles.fed
    loss_ops = roles.of_ops(op_groups.LOSSES) & fed
    layers = _layers(roles)
    losses = nodes.downstream(loss_ops | _label_readers(roles, layers), within=fed)
    losses |= nodes.downstream(_comparisons_with_input(roles, layers, losses), within=fed)
    if not losses:
        return 0
    flattening = nodes.sources(loss_ops) & roles.of_ops(["Reshape"])
    preludes = nodes.upstream(losses, within=fed & (roles.of_ops(op_groups.LOSS_PRELUDES) | flattening))
    rest = fed & ~roles.all_support & ~preludes
    return preludes & ~nodes.upstream(rest, within=preludes & ~losses)


def _layers(roles: NodeRoles) -> int:
    """In a graph that trains, finds the nodes at which the data meets a weight."""
    if not roles.trains:
        return 0
    carry_values = ~roles.of_ops(op_groups.SHAPE_READERS)
    weights = roles.nodes.downstream(roles.of_ops(VARIABLE_OPS), within=~roles.fed & carry_values)
    return roles.nodes.readers(weights) & roles.fed & ~roles.scalars


def _comparisons_with_input(roles: NodeRoles, layers: int, losses: int) -> int:
    """An autoencoder has no labels. After its last layer, its loss compares the answer with the input."""
    nodes, fed = roles.nodes, roles.fed
    if not layers:
        return 0
    learned = nodes.downstream(layers, within=fed)
    meetings = nodes.readers(fed & ~learned & ~roles.scalars) & learned
    meetings &= ~nodes.upstream(layers | losses & ~roles.scalars, within=fed)
    meetings &= nodes.upstream(learned & roles.scalars, within=fed) & nodes.upstream(
        roles.support_nodes["gradient"]
    )
    found = next(filter(None, (meetings & roles.of_ops(ops) for ops in op_groups.COMPARISONS)), 0)
    return found & ~nodes.upstream(nodes.sources(found), within=fed)


def _label_readers(roles: NodeRoles, layers: int) -> int:
    """A label is data that never meets a weight."""
    nodes, fed = roles.nodes, roles.fed
    if not layers:
        return 0
    features = set(nodes.operations(nodes.upstream(layers, within=fed)))
    entering = (tensor for op in nodes.operations(roles.entry_nodes) for tensor in op.outputs)
    readers = (tensor.consumers() for tensor in entering if tensor.shape.rank != 0)
    return nodes.of(op for ops in readers if features.isdisjoint(ops) for op in ops) & fed

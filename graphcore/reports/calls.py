"""Chooses the call of a model that a report is about."""

from collections.abc import Iterable
from typing import NamedTuple

from graphcore._core.views.elements import Operation, Tensor
from graphcore.lookup import Named, find_output, listed
from graphcore.reports import op_groups
from graphcore.reports.node_roles import NodeRoles
from graphcore.reports.outputs import Outputs
from graphcore.wording import some


class Call(NamedTuple):
    signature: str | None
    inputs: dict[str, Tensor]  # These are fed, by their keys.
    outputs: list[Tensor]
    nodes: int  # The call also runs this set of nodes, for all their outputs.


def choose_call(
    roles: NodeRoles,
    signature: str | None = None,
    outputs: Named | Iterable[Named] | None = None,
    guessed: Outputs | None = None,
) -> Call:
    """Takes these outputs, or else those of the signature or of the default one, or else the likeliest."""
    signatures = roles.signature_tensors
    if signature is not None and signature not in signatures:
        known = f"It has {some(map(repr, signatures))}." if signatures else "It has none."
        raise ValueError(f"The model has no signature {signature!r}. {known}")
    name = next(iter(signatures), None) if signature is None else signature
    inputs, results = ({}, {}) if name is None else signatures[name]
    if outputs is None and name is None:
        return Call(
            None, {}, [], guessed.likeliest if guessed else _only_end(roles) or Outputs(roles).likeliest
        )
    if outputs is None:
        return Call(name, inputs, list(results.values()), 0)
    found = [
        results[each] if _is_key(roles, each, results) else find_output(roles.graph, each)  # type: ignore[index]
        for each in listed(outputs)
    ]
    nodes = roles.nodes.of(each for each in found if isinstance(each, Operation))
    if signature is None and inputs:  # The outputs may belong to another signature.
        needed = roles.nodes.upstream(roles.nodes_of(found), control=True)
        inputs = {key: tensor for key, tensor in inputs.items() if roles.nodes_of([tensor]) & needed}
    return Call(signature, inputs, [each for each in found if isinstance(each, Tensor)], nodes)


def _only_end(roles: NodeRoles) -> int:
    """A frozen graph mostly ends in one node, and then there is nothing to guess."""
    if any(op in op_groups.LOSSES or op_groups.support_role_of_op(op) for op in roles.op_counts):
        return 0
    ends = roles.nodes.everything & ~roles.nodes.sources(-1, control=True)
    return ends if ends.bit_count() == 1 else 0


def _is_key(roles: NodeRoles, named: Named, tensors: dict[str, Tensor]) -> bool:
    return isinstance(named, str) and named in tensors and roles.graph._find_operation(named) is None

"""Finds what is wrong in the functions that a graph runs. TensorFlow imports most of it, and then fails."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from graphcore._core.analysis.libraries import body_fault, misfit_calls
from graphcore.reports.node_roles import NodeRoles
from graphcore.symbolic_shapes import survey_shapes

_FUNCTION = re.compile(r"in function [^,:]*")
_PLACE = re.compile(r"(?:, node '([^']*)')?: (.*)", re.DOTALL)


class FunctionFault(NamedTuple):
    kind: str
    message: str
    node: str | None
    op: str | None
    function: str | None


def unknown_ops(roles: NodeRoles, functions: list[str]) -> Iterator[FunctionFault]:
    for function in functions:
        body = roles.bodies[function]
        for node, op in body.nodes.labels(body.where(roles.is_unknown)):
            yield FunctionFault("op", f"op {op!r} is neither registered nor a function", node, op, function)


def broken_bodies(roles: NodeRoles, functions: list[str], reported: list[str]) -> Iterator[FunctionFault]:
    """Gives the first fault of each body, unless one of the `reported` messages has it."""
    by_function: dict[str, list[str]] = {}
    for message in reported:
        for mention in _FUNCTION.findall(message):
            by_function.setdefault(mention, []).append(message)
    for function in functions:
        body = roles.bodies[function]
        fault = body_fault(body.nodes)
        if fault is None or body.nodes.name_clashes():
            continue
        if (own := _FUNCTION.match(fault)) and any(fault in each for each in by_function.get(own[0], ())):
            continue
        place = _PLACE.fullmatch(fault.removeprefix(f"in function {function!r}"))
        node, message = place.groups() if place else (None, fault)
        if node is None:
            yield FunctionFault("function", fault, None, None, None)
        else:
            yield FunctionFault("function", message, node, body.op_by_name.get(node), function)


def wrong_calls(roles: NodeRoles, functions: list[str]) -> Iterator[FunctionFault]:
    """Finds the nodes that name a missing function, or that do not fit the function that they run."""
    for function, part in [(None, roles), *((name, roles.bodies[name]) for name in functions)]:
        for node, op, message in misfit_calls(part.nodes):
            yield FunctionFault("function", message, node, op, function)


def wrong_shapes(roles: NodeRoles) -> Iterator[FunctionFault]:
    """Finds the nodes in functions that cannot run on the shapes that reach them, in a sound graph."""
    for refusal in survey_shapes(roles.graph).refusals if roles.bodies else ():
        if refusal.function in roles.bodies and refusal.inner_node is not None:
            op = roles.bodies[refusal.function].op_by_name.get(refusal.inner_node)
            message = refusal.message.rpartition(f"node {refusal.inner_node!r} ({op})")[2].lstrip(":, ")
            yield FunctionFault("shape", message, refusal.inner_node, op, refusal.function)

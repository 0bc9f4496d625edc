"""Counts a model's parameters."""

from collections import Counter
from typing import NamedTuple

from graphcore._core.views.dtype import as_dtype
from graphcore.reports import op_groups
from graphcore.reports.node_roles import NodeRoles


class Parameters(NamedTuple):
    total: int
    bytes: int
    in_variables: int
    in_constants: int
    in_other_variables: int  # that the outputs do not use, such as an optimiser's; no part of the total


def count_parameters(roles: NodeRoles, needed: int) -> Parameters:
    """In the variables and constants of these nodes. Shapes, indices and lone numbers are no weights."""
    nodes = roles.nodes
    variables, constants = roles.of_ops(op_groups.VARIABLES), roles.of_ops(op_groups.CONSTANTS)
    were_variables = nodes.sources(roles.by_op.get("Identity", 0))
    fixed = Counter(nodes.elements(constants & needed & (were_variables | ~roles.scalars)))
    for function in roles.functions_of(needed):
        body = roles.bodies[function]
        fixed.update(body.nodes.stored_elements(body.of_ops(op_groups.CONSTANTS)))
    in_constants = {dtype: count for dtype, count in fixed.items() if _holds_weights(dtype)}
    in_variables = nodes.elements(variables & needed)
    size = sum(
        count * as_dtype(dtype).size for each in (in_constants, in_variables) for dtype, count in each.items()
    )
    counts = sum(in_variables.values()), sum(in_constants.values())
    return Parameters(sum(counts), size, *counts, sum(nodes.elements(variables & ~needed).values()))


def _holds_weights(number: int) -> bool:
    try:
        dtype = as_dtype(number)
    except TypeError:  # the bodies of functions are not checked
        return False
    return (
        dtype.is_floating or dtype.is_complex or dtype.is_quantized or (dtype.is_integer and dtype.size == 1)
    )

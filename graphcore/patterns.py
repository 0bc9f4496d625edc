"""Patterns for `Graph.match` and `transforms.rewrite`.

    swish = op.Mul("x", op.Sigmoid("x"))

A string captures any tensor, and the same string twice means the same tensor. A commutative op matches in
either order, and `a | b` matches either. Using a pattern with a misspelt op raises ValueError.
"""

from collections.abc import Callable
from functools import partial
from types import EllipsisType
from typing import TypeAlias

from graphcore._core.editing import matching
from graphcore._core.editing.matching import Match
from graphcore._core.editing.patterns import Pattern, constant_pattern, operation_pattern
from graphcore._core.views.elements import Operation, Tensor

__all__ = ["Const", "Match", "Pattern", "explain", "op"]

Input: TypeAlias = Pattern | str | complex | EllipsisType | None


def Const(name: str | None = None) -> Pattern:
    """Matches a constant, also behind Identity nodes. The match has its array under `name`."""
    return constant_pattern(name)


def _operation(
    ops: frozenset[str] | None, /, *inputs: Input, name: str | None = None, **attrs: object
) -> Pattern:
    return operation_pattern(ops, inputs, name, attrs)


class _Ops:
    """`op.Conv2D(*inputs, name=None, **attrs)` matches a node of that op.

    `op["Add", "AddV2"](...)` takes several ops, and `op[...](...)` any. An input is a pattern, a name, None
    for any tensor, or a number for a constant that holds only that. `...` stands for the remaining inputs.
    An attr is a value, or a function that accepts one. The match has the Operation under `name`.
    """

    def __getattr__(self, op_name: str) -> Callable[..., Pattern]:
        if op_name.startswith("__"):
            raise AttributeError(op_name)
        return self[op_name]

    def __getitem__(self, op_names: str | tuple[str, ...] | EllipsisType) -> Callable[..., Pattern]:
        if isinstance(op_names, EllipsisType):
            return partial(_operation, None)
        return partial(_operation, frozenset([op_names] if isinstance(op_names, str) else op_names))


op = _Ops()


def explain(pattern: Pattern, where: Operation | Tensor) -> str | None:
    """Says why the pattern does not match with this node as its root. Gives None if it does match."""
    return matching.explain(pattern, where.op if isinstance(where, Tensor) else where)

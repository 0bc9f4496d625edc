"""Symbolic inference, and its rows. graphcore.symbolic_shapes gives the findings names."""

from collections.abc import Iterator
from typing import Self, TypeAlias

from graphcore._core.importer.workspace import Workspace
from graphcore._core.views.symbolic_size import SymbolicSize

_Size: TypeAlias = int | SymbolicSize
_Shape: TypeAlias = tuple[_Size | None, ...] | None

class ShapeRows:
    def __new__(
        cls,
        graph: Workspace,
        inputs: dict[str, _Shape],
        *,
        replace: bool = False,
        watch: bool = False,
        nested: bool = False,
    ) -> Self:
        """`replace`: a given shape need not fit the tensor's own. `watch`: note requirements."""

    @property
    def _failure(self) -> str | None:
        """The message of the first refusal that no branch avoids."""

    @property
    def _refusals(self) -> list[tuple[str, str | None, str | None, str]]:
        """Node, function, node in that function, message."""

    @property
    def _requirements(self) -> list[tuple[str, str | None, str | None, tuple[_Size, _Size], bool]]:
        """Node, function, node in that function, both sizes, whether they are only broadcast."""

    def _listing(self, with_own_shapes: bool) -> list[tuple[str, str, str, _Shape]]: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[str]: ...
    def __getitem__(self, name: str) -> _Shape: ...

from collections.abc import Callable
from typing import Self, TypeAlias

from graphcore._core.analysis.census import Census
from graphcore._core.views.elements import Tensor
from graphcore._core.views.symbolic_size import SymbolicSize

_Size: TypeAlias = int | SymbolicSize

class CostRows:
    # If either of these two is set, nothing was counted.
    failure: str | None
    was_tied: bool
    macs: _Size
    flops: _Size
    parameters: int
    uncounted: dict[str, str]
    def __new__(
        cls,
        census: Census,
        inputs: dict[str, tuple[_Size | None, ...] | None],
        outputs: list[Tensor],
        members: int,
        needed: int,
        fed: list[Tensor],
        tie: Callable[[list[tuple[_Size, _Size]]], bool] | None,
        most_nodes: int,
    ) -> Self:
        """Counts what the outputs need, and the nodes in the set `members`. `needed` has all upstream.

        `tie` gets the pairs of sizes that inference found to be equal, and says whether to stop there.
        """

    def release_graph(self) -> None: ...
    def peak_bytes(self) -> _Size: ...
    def unsized(self) -> list[str]: ...
    def by_node(self) -> list[tuple[str, str, _Size, _Size, int]]: ...
    def by_scope(self, depth: int) -> list[tuple[str, _Size, _Size, int]]: ...
    def by_op(self) -> list[tuple[str, _Size, _Size, int]]: ...
    def by_group(
        self, census: Census, groups: list[list[int]], within: int
    ) -> list[tuple[int, _Size, _Size, int]]: ...

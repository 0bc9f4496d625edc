"""Reads the new sizes of a graph's inputs, and tells which demands of its nodes they can meet."""

from collections.abc import Iterable
from typing import SupportsIndex

from graphcore._core.views.symbolic_size import SymbolicSize
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.graph import Graph
from graphcore.names import short_name
from graphcore.symbolic_shapes import GivenShape, Shape, Size, read_shape

# A size is still open if it must be large, or fit some stride, or stay within a table of positions.
# `Request.allow` tries these numbers to find that out.
LARGE = 2**6 * 3**2 * 5 * 7 * 11 * 13  # Most strides divide it.
_LONGEST_PERIOD = 64
_SMALL = (1, 8, 32)


class Request:
    """The new shapes of some inputs. The dicts of shapes are keyed by the inputs' names."""

    def __init__(self, graph: Graph, wanted: dict[str, Shape]) -> None:
        self.asked: dict[str, Shape] = {}  # Each open size has a name here.
        self.traced: dict[str, Shape] = {}  # So has each changed size here, to show what follows it.
        self.former: dict[str, Shape] = {}  # These are the old shapes, narrowed as the new ones are.
        self._numbers: dict[str, int] = {}  # It maps the name of each changed size to its new number.
        self.old: dict[str, int] = {}  # It maps the name of a size to its old number, if it had one.
        for position, (name, shape) in enumerate(wanted.items()):
            if shape is None:
                self.asked[name] = self.traced[name] = self.former[name] = None
                continue
            was = graph.get_tensor_by_name(name).shape
            old_sizes = was.as_list() if was.rank == len(shape) else [None] * len(shape)
            stem = short_name(name)
            stem = stem if stem.isascii() and stem.isidentifier() else f"input{position}"
            labels = (SymbolicSize(f"{stem}_dim{axis}") for axis in range(len(shape)))
            pairs = [self._name(*row) for row in zip(shape, old_sizes, labels, strict=True)]
            self.asked[name] = new_sizes = tuple(asked for asked, _ in pairs)
            self.traced[name] = tuple(traced for _, traced in pairs)
            if was.rank in (None, len(shape)):
                both = zip(old_sizes, new_sizes, strict=True)
                self.former[name] = tuple(new if old is None else old for old, new in both)
            else:  # An open first size is taken to be the same batch in both.
                first = new_sizes[:1] if was.rank and was.as_list()[0] is None else ()
                self.former[name] = (*first, *was.as_list()[len(first) :])

    def _name(self, size: Size | None, old: int | None, label: SymbolicSize) -> tuple[Size, Size]:
        if isinstance(size, int) and old in (size, None):
            return size, size
        traced = size if isinstance(size, SymbolicSize) else label
        if old is not None:
            self.old[str(traced)] = old
        if isinstance(size, int):
            self._numbers[str(label)] = size
            return size, label
        return traced, traced

    def allow(self, sizes: tuple[Size, Size], broadcast: bool = False) -> bool:
        """Tells whether two sizes can agree while the open ones vary widely."""
        left, right = (size.names if isinstance(size, SymbolicSize) else frozenset() for size in sizes)
        names = (left | right).difference(self._numbers)
        if (names - left and names - right) or (len(names) > 1 and names.isdisjoint(self.old)):
            return True  # It is for the caller to feed open sizes that agree.

        def agree(times_old: int, more: int) -> bool:
            values = {name: times_old * self.old.get(name, 1) + more for name in names} | self._numbers
            try:
                a, b = (size if isinstance(size, int) else size.evaluate(values) for size in sizes)
            except (ArithmeticError, ValueError):
                return False
            return a == b or (broadcast and 1 in (a, b))

        return (
            agree(LARGE, 0)
            or agree(1, LARGE)
            or any(agree(0, LARGE + offset) for offset in range(_LONGEST_PERIOD))
            or any(all(agree(0, size * times) for times in (1, 2, 3)) for size in _SMALL)
        )


def read_sizes(name: str, shape: GivenShape) -> Shape:
    """Reads sizes as `infer_shapes` does, but -1 is an open size too, as it is in a GraphDef."""
    if isinstance(shape, Iterable) and (isinstance(shape, list | tuple) or getattr(shape, "ndim", 0) > 0):
        shape = [None if isinstance(size, SupportsIndex) and size == -1 else size for size in shape]
    return read_shape(name, shape)


def plain_shape(sizes: Shape) -> TensorShape:
    return TensorShape(None if sizes is None else [size if isinstance(size, int) else None for size in sizes])


def narrows(sizes: Shape, old: TensorShape) -> bool:
    """Tells whether every tensor of these sizes has the old shape too, so that recorded shapes hold."""
    if old.rank is None or sizes is None:
        return old.rank is None
    pairs = zip(sizes, old.as_list(), strict=False)
    return len(sizes) == old.rank and all(was is None or was == size for size, was in pairs)

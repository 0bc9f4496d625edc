"""The shapes that users give to edits."""

from collections.abc import Iterable
from typing import SupportsIndex

from graphcore._core.views.tensor_shape import TensorShape
from graphcore.symbolic_shapes import GivenShape, Shape, read_shape

__all__ = ["GivenShape", "narrows", "plain_shape", "read_sizes"]


def read_sizes(name: str, shape: GivenShape) -> Shape:
    """As `infer_shapes` reads them, but -1 is an open size too, as it is in a GraphDef."""
    if isinstance(shape, list | tuple) or hasattr(shape, "dtype"):
        assert isinstance(shape, Iterable)
        shape = [None if isinstance(size, SupportsIndex) and size == -1 else size for size in shape]
    return read_shape(name, shape)


def plain_shape(sizes: Shape) -> TensorShape:
    return TensorShape(None if sizes is None else [size if isinstance(size, int) else None for size in sizes])


def narrows(sizes: Shape, old: TensorShape) -> bool:
    """Whether every tensor of these sizes has the old shape too, so that what was recorded for it holds."""
    if old.rank is None or sizes is None:
        return old.rank is None
    pairs = zip(sizes, old.as_list(), strict=False)
    return len(sizes) == old.rank and all(was is None or was == size for size, was in pairs)

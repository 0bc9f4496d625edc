"""Turns the nodes with which Keras repeats the rows and the columns of an image into one resize."""

from graphcore._core.optimizer.optimizer import Optimizer, Rewrite
from graphcore._core.views.elements import Tensor
from graphcore.dtypes import float32, float64
from graphcore.patterns import Const, Match, Pattern, op
from graphcore.transforms.node_copies import build
from graphcore.transforms.optimizer.nodes import integers


def _repeats(m: Match, o: Optimizer, name: str, source: Tensor, axis: int) -> int:
    """Tells how often the nodes of this name repeat each index of the axis. Gives 0 if they do other work."""
    multiples, before = m[f"{name}_multiples"].reshape(-1).tolist(), o.shape(source) or ()
    if len(multiples) != 5 or len(before) != 4 or m[f"{name}_axis"].tolist() not in (axis + 1, axis - 4):
        return 0
    times: int = multiples.pop(axis + 1)
    after = tuple(size * times if at == axis else size for at, size in enumerate(before))
    return times if multiples == [1] * 4 and o.shape(m.tensor(name)) == after else 0


def _resize(m: Match, o: Optimizer) -> Tensor | None:
    x = m["x"]
    factors = [_repeats(m, o, "rows", x, 1), _repeats(m, o, "columns", m.tensor("rows"), 2)]
    sizes = (o.shape(m.output) or ())[1:]
    if min(factors) < 1 or x.dtype not in (float32, float64):
        return None
    # The resize refuses an empty image, and finds its indices in float32.
    if not all(isinstance(size, int) and 0 < size < 1 << 20 for size in sizes):
        return None
    return build("ResizeNearestNeighbor", images=x, size=integers(o, sizes[:2]), half_pixel_centers=True)


def _repeated(x: Pattern | str, name: str) -> Pattern:
    tiled = op.Tile(op.ExpandDims(x, Const(f"{name}_axis")), Const(f"{name}_multiples"))
    return op.Reshape(tiled, None, name=name)


RULES = [Rewrite("upsampling", _repeated(_repeated("x", "rows"), "columns"), _resize)]

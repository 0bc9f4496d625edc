"""Shape arithmetic."""

from graphcore._core.dims.arithmetic import Dims

class Shapes(Dims): ...

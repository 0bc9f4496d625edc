"""The symbolic algebra."""

from typing import final

from graphcore._core.dims.arithmetic import Algebra

@final
class Expressions(Algebra): ...

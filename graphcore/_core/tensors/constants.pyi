from typing import Any

from numpy.typing import NDArray

from graphcore._core.views.elements import Operation, Tensor

def read_constant(constant: Operation | Tensor) -> NDArray[Any]: ...

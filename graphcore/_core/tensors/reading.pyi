from typing import Any

from numpy.typing import NDArray

from graphcore.messages import TensorProto, TensorShapeProto

def make_ndarray(tensor: TensorProto) -> NDArray[Any]: ...
def array_shape(shape: TensorShapeProto) -> tuple[int, ...]: ...

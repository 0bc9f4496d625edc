from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphcore._core.views.dtype import DType

def numpy_dtype(dtype: DType) -> np.dtype[Any]: ...
def string_array(strings: list[bytes]) -> NDArray[Any]: ...

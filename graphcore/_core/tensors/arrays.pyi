from typing import Any

import numpy as np

from graphcore._core.views.dtype import DType

def numpy_dtype(dtype: DType) -> np.dtype[Any]: ...
def magnitudes(array: np.ndarray[Any, Any]) -> tuple[float, float]: ...

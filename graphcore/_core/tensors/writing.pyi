from collections.abc import Iterable
from typing import Any

from graphcore._core.views.dtype import DType
from graphcore.messages import TensorProto

def make_tensor_proto(
    values: Any,
    dtype: object = None,
    shape: Iterable[Any] | None = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> TensorProto: ...
def tensor_bytes(
    values: Any,
    dtype: object = None,
    shape: Iterable[Any] | None = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> tuple[bytes, DType]: ...

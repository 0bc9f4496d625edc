from collections.abc import Iterable
from typing import Any

from graphcore._core.views.dtype import DType
from graphcore._core.views.elements import Tensor
from graphcore.graph import Graph

def graph_of(values: object) -> Graph: ...
def constant(
    value: object,
    dtype: object = None,
    shape: Iterable[Any] | None = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Tensor: ...
def as_tensor(
    graph: Graph, value: Any, name: str | None, dtype: DType | None = None, hint: DType | None = None
) -> Tensor: ...
def cast(tensor: Tensor, dtype: DType) -> Tensor: ...

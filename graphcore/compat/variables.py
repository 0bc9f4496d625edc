"""The variables of an imported meta graph, for scripts that list them."""

from typing import Any

from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat.graph_keys import GraphKeys
from graphcore.dtypes import DType
from graphcore.graph import get_default_graph


class ImportedVariable:
    """It describes a variable. It has no value, and is no operand."""

    def __init__(self, handle: Tensor, initializer: Operation, trainable: bool) -> None:
        self._handle = handle
        self.initializer, self.trainable = initializer, trainable
        self.name, self.op, self.graph = handle.name, handle.op, handle.graph

    @property
    def dtype(self) -> DType:
        dtype: DType = self.op.get_attr("dtype") if self.op.type == "VarHandleOp" else self._handle.dtype
        return dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.op.get_attr("shape")) if self.op.type == "VarHandleOp" else self._handle.shape

    @property
    def device(self) -> str:
        return self.op.device

    def get_shape(self) -> TensorShape:
        return self.shape

    def _as_graph_element(self) -> Tensor:
        return self._handle

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"


def global_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.MODEL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)

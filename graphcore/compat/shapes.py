"""`TensorSpec`, and ways to read a size that hold whether or not shapes give Dimensions."""

from collections.abc import Iterable
from typing import Any, Self

from graphcore import dtypes
from graphcore._core.views.dimension import Dimension
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Tensor
from graphcore._core.views.operand import Operand
from graphcore._core.views.tensor_shape import TensorShape
from graphcore._core.views.tensor_shape import as_shape as as_shape


def dimension_value(dimension: Dimension | int | None) -> int | None:
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    return Dimension(shape[index])


def as_dimension(value: Dimension | int | None) -> Dimension:
    return Dimension(value)


def unknown_shape(rank: int | None = None, ndims: int | None = None) -> TensorShape:
    rank = ndims if rank is None else rank
    return TensorShape(None if rank is None else [None] * rank)


class TensorSpec:
    """The shape, the dtype and perhaps the name of a tensor."""

    value_type = Tensor

    def __init__(self, shape: object, dtype: object = dtypes.float32, name: str | None = None) -> None:
        self._parts = as_shape(shape), as_dtype(dtype), name

    @classmethod
    def from_spec(cls, spec: "TensorSpec", name: str | None = None) -> Self:
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> Self:
        if not isinstance(tensor, Tensor):
            raise ValueError(f"Expected a tensor, not {type(tensor).__name__}.")
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)

    @property
    def shape(self) -> TensorShape:
        return self._parts[0]

    @property
    def dtype(self) -> dtypes.DType:
        return self._parts[1]

    @property
    def name(self) -> str | None:
        return self._parts[2]

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        other, (shape, dtype, _) = spec_or_tensor, self._parts
        if not isinstance(spec_or_tensor, (TensorSpec, Operand)):
            return False
        return dtype.is_compatible_with(other.dtype) and shape.is_compatible_with(other.shape)

    def is_subtype_of(self, other: object) -> bool:
        """Whether every tensor that fits this also fits `other`, which has its name if it has one."""
        if not isinstance(other, TensorSpec) or (self.name and self.name != other.name):
            return False
        return self.dtype == other.dtype and self.shape.is_subtype_of(other.shape)

    def most_specific_common_supertype(self, others: Iterable[object]) -> Self | None:
        """What this and all `others` agree on; None unless all are specs of one dtype and name."""
        shape = self.shape
        for other in others:
            if not isinstance(other, TensorSpec) or (other.dtype, other.name) != (self.dtype, self.name):
                return None
            shape = shape.most_specific_compatible_shape(other.shape)
        return type(self)(shape, self.dtype, self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self._parts == other._parts

    def __hash__(self) -> int:
        return hash(self._parts)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"

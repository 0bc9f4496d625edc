"""Finds an op's kernel, runs it, and checks what goes in and comes out."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from math import prod
from typing import Any

import numpy as np

from graphcore._core.base.limits import MAX_EVALUATED_RANK
from graphcore._core.tensors.subnormals import call_without_subnormals
from graphcore._core.views.dtype import DType
from graphcore.tensors.evaluation.kernels import (
    KERNELS,
    Call,
    CannotEvaluate,
    WouldFail,
    decline_subnormal,
    require,
    type_name,
)
from graphcore.tensors.layout import Array, numpy_dtype

_FAMILIES = """
    arithmetic blocks casts convolutions diagonals functions gathering images joining linear_algebra
    normalizing ordering pooling products quantizing recurrent reductions resizing segments sequences shapes
    slicing special_functions
"""
for _family in _FAMILIES.split():
    import_module(f"{__package__}.{_family}")

EVALUATED_OPS = frozenset(KERNELS)


def evaluate(
    op_type: str, attrs: Mapping[str, Any], inputs: Sequence[Array], dtypes: Sequence[DType], limit: int
) -> list[Array]:
    """Gives an array for each output of an op. These may be views of the inputs, or broadcast views.

    `attrs` has what `Operation.get_attr` gives, and `dtypes` are those of the outputs. CannotEvaluate says
    why there is no result: the op is unknown, it would fail, TensorFlow's result depends on the platform, or
    an array would pass `limit` bytes. Scratch arrays take a few times the size of the inputs and outputs.
    """
    if op_type not in KERNELS:
        raise CannotEvaluate(f"graphcore does not evaluate {op_type} ops")
    function, types, typed_input, reads_all = KERNELS[op_type]
    if not dtypes:
        return []
    try:
        call = Call(op_type, attrs, numpy_dtype(dtypes[0]), limit)
        if types is not None and type_name(inputs[typed_input].dtype) not in types:
            raise CannotEvaluate(f"{op_type} is not evaluated for {inputs[typed_input].dtype}")
        for x in inputs:
            _allow_rank(x)
        with np.errstate(all="ignore"):
            if reads_all:
                for x in inputs:
                    if not 0 < x.nbytes <= limit and (not x.size or 0 in x.strides):
                        _allow_unstored(call, x)
                    if x.itemsize == 2 and type_name(x.dtype) == "bfloat16":
                        # Kernels differ in whether they take these for zero.
                        call_without_subnormals(decline_subnormal, x)
            results = call_without_subnormals(function, call, *inputs)
            if type(results) is not list:
                results = [results]
            require(len(results) == len(dtypes), "it has another number of outputs")
            return [_output(call, result, dtypes[port]) for port, result in enumerate(results)]
    except CannotEvaluate:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:  # numpy refuses unsuited inputs.
        raise WouldFail(str(error)) from error


def _allow_rank(x: Array) -> None:
    if x.ndim > MAX_EVALUATED_RANK:
        raise CannotEvaluate(f"it has a tensor of rank {x.ndim}, and the limit is {MAX_EVALUATED_RANK}")


def _allow_unstored(call: Call, x: Array) -> None:
    """An empty or broadcast input takes no memory, so only the limit bounds the work of reading it."""
    if not x.size or any(size > 1 and not stride for size, stride in zip(x.shape, x.strides, strict=True)):
        call.allow_bytes(prod(filter(None, x.shape)) * x.itemsize)


def _output(call: Call, result: Any, dtype: DType) -> Array:
    array = np.asarray(result, numpy_dtype(dtype))
    _allow_rank(array)
    call.allow_bytes(array.nbytes)
    if not dtype.size:
        call.allow_bytes(sum(map(len, array.flat)))
    return array

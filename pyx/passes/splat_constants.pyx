"""Reads a TensorProto whose elements are all one value. Of any other it reads only the first few bytes."""

from libc.math cimport ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t

from graphcore._core.infer.folder cimport real_of
from graphcore._core.ops.dtypes cimport dtype_row
from graphcore._core.wire.fields cimport (
    DIM_SIZE, DT_BFLOAT16, DT_BOOL, DT_DOUBLE, DT_FLOAT, DT_HALF, DT_INT32, DT_INT64, DT_STRING, SHAPE_DIM,
    TENSOR_DTYPE, TENSOR_SHAPE,
)
from graphcore._core.wire.reader cimport (
    BYTES, float_from_bits, holds, message_field, next_field, number_field, read,
)
from graphcore._core.wire.tensors cimport Stored, next_bits, next_text, stored_values


cdef bint all_alike(Stored* stored) noexcept:
    """Tells whether all the stored numbers have the same bits, which it leaves in the cursor."""
    next_bits(stored)
    cdef uint64_t first = stored.bits
    while next_bits(stored):
        if stored.bits != first:
            return False
    return stored.content.size == 0


cdef Uniform read_uniform(Span tensor_proto, NameMap strings, Arena arena) except *:
    cdef Uniform result = Uniform(False, 0, True, True)
    cdef Span shape
    message_field(tensor_proto, TENSOR_SHAPE, arena, &shape)
    r = read(shape)
    while next_field(&r):
        result.is_scalar = False
        result.is_single &= holds(&r, SHAPE_DIM, BYTES) and number_field(r.bytes, DIM_SIZE) == 1
    dtype = number_field(tensor_proto, TENSOR_DTYPE)
    stored = stored_values(tensor_proto, dtype_row(dtype).encoding)
    if dtype == DT_STRING and next_text(&stored) and not next_text(&stored):
        result.is_known, result.value = True, strings.intern(stored.text)
    if dtype not in (DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16, DT_INT32, DT_INT64, DT_BOOL):
        return result
    result.is_known = all_alike(&stored)
    bits = stored.bits
    if dtype == DT_FLOAT or dtype == DT_BFLOAT16:
        result.value = float_from_bits(bits if dtype == DT_FLOAT else bits << 16)
    elif dtype == DT_DOUBLE:
        result.value = real_of(bits)
    elif dtype == DT_HALF:
        exponent = <int>(bits >> 10 & 31)
        result.value = ldexp(<double>(bits & 1023) + (1024 if exponent else 0), max(exponent, 1) - 25)
        result.value *= -1 if bits & 0x8000 else 1
        result.is_known &= exponent < 31
    elif dtype == DT_BOOL:
        result.value = bits != 0
    else:
        result.value = <int32_t>bits
        result.is_known &= dtype == DT_INT32 or <int64_t>bits == <int32_t>bits
    result.is_known &= result.value == result.value
    return result

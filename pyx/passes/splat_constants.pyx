"""Reads a TensorProto whose elements are all one value. Of any other it reads only the first few bytes."""

from libc.math cimport ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp

from graphcore._core.infer.folder cimport real_of
from graphcore._core.wire.fields cimport (
    DIM_SIZE, DT_BFLOAT16, DT_BOOL, DT_DOUBLE, DT_FLOAT, DT_HALF, DT_INT32, DT_INT64, DT_STRING, SHAPE_DIM,
    TENSOR_BOOLS, TENSOR_CONTENT, TENSOR_DOUBLES, TENSOR_DTYPE, TENSOR_FLOATS, TENSOR_INT64S, TENSOR_INTS,
    TENSOR_SHAPE, TENSOR_STRINGS,
)
from graphcore._core.wire.reader cimport (
    BYTES, FIXED32, FIXED64, VARINT, bytes_field, count_fields, float_from_bits, holds, message_field,
    next_field, next_number, number_field, read, repeated,
)


cdef enum:
    TENSOR_HALVES = 13  # of TensorProto; it holds bfloat16 too


cdef struct Encoding:
    int size  # in `tensor_content`; 0 for a dtype that is not read
    int field
    int wire_type


cdef Encoding encoding_of(int dtype) noexcept:
    if dtype == DT_FLOAT:
        return Encoding(4, TENSOR_FLOATS, FIXED32)
    if dtype == DT_DOUBLE:
        return Encoding(8, TENSOR_DOUBLES, FIXED64)
    if dtype == DT_INT32:
        return Encoding(4, TENSOR_INTS, VARINT)
    if dtype == DT_INT64:
        return Encoding(8, TENSOR_INT64S, VARINT)
    if dtype == DT_BOOL:
        return Encoding(1, TENSOR_BOOLS, VARINT)
    return Encoding(2 if dtype == DT_HALF or dtype == DT_BFLOAT16 else 0, TENSOR_HALVES, VARINT)


cdef bint read_bits(Span tensor, Encoding encoding, uint64_t* bits) noexcept:
    """False unless all elements have the same."""
    content = bytes_field(tensor, TENSOR_CONTENT)
    bits[0] = 0
    if content.size:
        if content.size < encoding.size:
            return False
        for i in range(encoding.size):
            bits[0] |= <uint64_t>content.data[i] << 8 * i
        return memcmp(content.data, content.data + encoding.size, content.size - encoding.size) == 0
    numbers = repeated(tensor, encoding.field, encoding.wire_type)
    if next_number(&numbers):
        bits[0] = numbers.number
    while next_number(&numbers):
        if numbers.number != bits[0]:
            return False
    return True


cdef Uniform read_uniform(Span tensor_proto, NameMap strings, Arena arena) except *:
    cdef Uniform result = Uniform(False, 0, True, True)
    cdef Span shape
    cdef uint64_t bits
    message_field(tensor_proto, TENSOR_SHAPE, arena, &shape)
    r = read(shape)
    while next_field(&r):
        result.is_scalar = False
        result.is_single &= holds(&r, SHAPE_DIM, BYTES) and number_field(r.bytes, DIM_SIZE) == 1
    dtype = number_field(tensor_proto, TENSOR_DTYPE)
    if dtype == DT_STRING and count_fields(tensor_proto, TENSOR_STRINGS) == 1:
        result.is_known, result.value = True, strings.intern(bytes_field(tensor_proto, TENSOR_STRINGS))
    if encoding_of(dtype).size == 0 or not read_bits(tensor_proto, encoding_of(dtype), &bits):
        return result
    result.is_known = True
    if dtype == DT_FLOAT or dtype == DT_BFLOAT16:
        result.value = float_from_bits(bits if dtype == DT_FLOAT else bits << 16)
    elif dtype == DT_DOUBLE:
        result.value = real_of(bits)
    elif dtype == DT_HALF:
        exponent = <int>(bits >> 10 & 31)
        result.value = ldexp(<double>(bits & 1023) + (1024 if exponent else 0), max(exponent, 1) - 25)
        result.value *= -1 if bits & 0x8000 else 1
        result.is_known = exponent < 31
    elif dtype == DT_BOOL:
        result.value = bits != 0
    else:
        result.value = <int32_t>bits
        result.is_known = dtype == DT_INT32 or <int64_t>bits == <int32_t>bits
    result.is_known &= result.value == result.value
    return result

"""The table of dtypes: their names, sizes and traits, and how a TensorProto stores each."""

from graphcore._core.wire.fields cimport (
    DT_LAST, DT_REF, TENSOR_BOOLS, TENSOR_COMPLEX128S, TENSOR_COMPLEX64S, TENSOR_DOUBLES, TENSOR_FLOAT8S,
    TENSOR_FLOATS, TENSOR_HALVES, TENSOR_INT64S, TENSOR_INTS, TENSOR_STRINGS, TENSOR_UINT32S, TENSOR_UINT64S,
    base_dtype,
)
from graphcore._core.wire.reader cimport FIXED32, FIXED64, VARINT


# Each row has the name, the bits, the traits and the field that lists values. The first is dtype number 1.
cdef tuple TABLE = (
    ("float32", 32, FLOATING, TENSOR_FLOATS),
    ("float64", 64, FLOATING, TENSOR_DOUBLES),
    ("int32", 32, INTEGER, TENSOR_INTS),
    ("uint8", 8, INTEGER | UNSIGNED, TENSOR_INTS),
    ("int16", 16, INTEGER, TENSOR_INTS),
    ("int8", 8, INTEGER, TENSOR_INTS),
    ("string", 0, 0, TENSOR_STRINGS),
    ("complex64", 64, COMPLEX, TENSOR_COMPLEX64S),
    ("int64", 64, INTEGER, TENSOR_INT64S),
    ("bool", 8, BOOL, TENSOR_BOOLS),
    ("qint8", 8, QUANTIZED, TENSOR_INTS),
    ("quint8", 8, QUANTIZED | UNSIGNED, TENSOR_INTS),
    ("qint32", 32, QUANTIZED, TENSOR_INTS),
    ("bfloat16", 16, FLOATING, TENSOR_HALVES),
    ("qint16", 16, QUANTIZED, TENSOR_INTS),
    ("quint16", 16, QUANTIZED | UNSIGNED, TENSOR_INTS),
    ("uint16", 16, INTEGER | UNSIGNED, TENSOR_INTS),
    ("complex128", 128, COMPLEX, TENSOR_COMPLEX128S),
    ("float16", 16, FLOATING, TENSOR_HALVES),
    ("resource", 0, OPAQUE, 0),
    ("variant", 0, OPAQUE, 0),
    ("uint32", 32, INTEGER | UNSIGNED, TENSOR_UINT32S),
    ("uint64", 64, INTEGER | UNSIGNED, TENSOR_UINT64S),
    ("float8_e5m2", 8, FLOATING | NARROW, TENSOR_FLOAT8S),
    ("float8_e4m3fn", 8, FLOATING | NARROW, TENSOR_FLOAT8S),
    ("float8_e4m3fnuz", 8, FLOATING | NARROW, TENSOR_FLOAT8S),
    ("float8_e4m3b11fnuz", 8, FLOATING | NARROW, TENSOR_FLOAT8S),
    ("float8_e5m2fnuz", 8, FLOATING | NARROW, TENSOR_FLOAT8S),
    ("int4", 4, INTEGER | NARROW, TENSOR_INTS),
    ("uint4", 4, INTEGER | UNSIGNED | NARROW, TENSOR_INTS),
    ("int2", 2, INTEGER | NARROW, TENSOR_INTS),
    ("uint2", 2, INTEGER | UNSIGNED | NARROW, TENSOR_INTS),
    ("float4_e2m1fn", 8, FLOATING | NARROW, TENSOR_FLOAT8S),
)

cdef DTypeRow[DT_LAST + 1] ROWS

for number, (_, bits, traits, field) in enumerate(TABLE, 1):
    width = bits // 16 if traits & COMPLEX else (bits + 7) // 8
    wire_type = {4: FIXED32, 8: FIXED64}.get(width, VARINT) if traits & (FLOATING | COMPLEX) else VARINT
    ROWS[<int>number] = DTypeRow(bits, traits, Encoding(width, field, wire_type))


cdef const DTypeRow* dtype_row(int dtype) noexcept nogil:
    return &ROWS[base_dtype(dtype) if 0 < base_dtype(dtype) <= DT_LAST else 0]


cdef int element_size(int dtype) noexcept nogil:
    return (dtype_row(dtype).bits + 7) // 8


cpdef str dtype_name(int dtype):
    if dtype_row(dtype) == &ROWS[0]:
        return f"dtype number {dtype}"
    return TABLE[base_dtype(dtype) - 1][0] + ("_ref" if dtype > DT_REF else "")

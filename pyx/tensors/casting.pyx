"""Casts that may round a float, but never wrap, truncate or overflow."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.float cimport FLT_MAX
from libc.math cimport fabs, isinf, isnan
from libc.stdint cimport int64_t, uint64_t

from graphcore._core.ops.dtypes cimport COMPLEX, FLOATING, INTEGER, QUANTIZED, UNSIGNED, dtype_row
from graphcore._core.tensors.arrays cimport memory_of, numpy, numpy_dtype

# Formats with neither infinity nor NaN saturate. In the coarsest, up to 7 rounds fairly to its highest, 6.
cdef double ROUNDING_HEADROOM = 7.0 / 6.0


cdef object cast_array(array, DType source, DType dtype):
    values = array.ravel()
    if values.dtype == numpy_dtype(dtype):
        return values
    np = numpy()
    # The dtypes that numpy itself lacks do not all compare or cast to each other.
    if source.traits & QUANTIZED:
        values = values.view(numpy_dtype(source)[0])
    elif not issubclass(values.dtype.type, (np.number, np.bool_)):
        values = values.astype(np.float32 if source.traits & FLOATING else np.int8)
    if source.traits & COMPLEX and not dtype.traits & COMPLEX:
        refuse_any(values.imag != 0, values, dtype)
        values = values.real
    is_inexact = source.traits & (FLOATING | COMPLEX)
    if dtype.traits & (FLOATING | COMPLEX):
        # A float of four bytes has room for every integer. A smaller one is slow to check value by value.
        if is_inexact if dtype.size >= 4 else not is_within(values, float(dtype.max)):
            doubles = np.require(values, np.complex128 if dtype.traits & COMPLEX else np.float64, ["C", "A"])
            return round_floats(doubles, dtype, values)
    elif dtype.traits & (INTEGER | QUANTIZED) and len(values):
        if is_inexact:
            refuse_any(~np.isfinite(values) | (values != np.trunc(values)), values, dtype)
        check_range(int(values.min()), int(values.max()), dtype)
    return values.astype(numpy_dtype(dtype)[0] if dtype.traits & QUANTIZED else numpy_dtype(dtype))


cdef bint is_within(values, double bound) except -1:
    return not len(values) or (-bound <= <double>values.min() and <double>values.max() <= bound)


cdef object round_floats(doubles, DType dtype, originals):
    cdef int64_t i, width = dtype_row(dtype.as_datatype_enum).encoding.width
    cdef double highest = FLT_MAX
    if width == 8:
        return doubles
    memory = memory_of(doubles)
    before, count = <const double*>memory.data, memory.size // 8
    if width == 4:
        rounded = widened = PyBytes_FromStringAndSize(NULL, 4 * count)
    else:
        np, highest = numpy(), float(dtype.max)
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = np.frombuffer(doubles, np.float64).astype(numpy_dtype(dtype))
            widened = rounded.astype(np.float32)
    after = <float*>memory_of(widened).data
    for i in range(count):
        if width == 4:
            after[i] = <float>before[i]
        if not fabs(before[i]) <= highest and not rounds_fairly(before[i], after[i], highest):
            raise does_not_fit(originals[i // (dtype.size // width)], dtype)
    return rounded


cdef inline bint rounds_fairly(double before, double after, double highest) noexcept:
    if isnan(before):
        return isnan(after)
    if isinf(before):
        return isinf(after)
    return fabs(after) <= highest and fabs(before) <= highest * ROUNDING_HEADROOM


cdef int check_range(lowest, highest, DType dtype) except -1:
    cdef uint64_t top = ~<uint64_t>0 >> 64 - dtype_row(dtype.as_datatype_enum).bits
    cdef int64_t bottom = 0
    if not dtype.traits & UNSIGNED:
        top >>= 1
        bottom = -<int64_t>top - 1
    for extreme in (lowest, highest):
        if extreme < bottom or extreme > top:
            raise does_not_fit(extreme, dtype)
    return 0


cdef int refuse_any(is_wrong, values, DType dtype) except -1:
    if is_wrong.any():
        raise does_not_fit(values[is_wrong.argmax()], dtype)
    return 0


cdef object does_not_fit(value, DType dtype):
    return ValueError(f"The value {value} does not fit in {dtype.name}.")

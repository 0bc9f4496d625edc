"""Converts Python and numpy values to the elements of a tensor."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_AsUnsignedLongLongMask
from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, int64_t
from libc.string cimport memcpy

from graphcore._core.ops.dtypes cimport BOOL, COMPLEX, FLOATING, OPAQUE, QUANTIZED
from graphcore._core.tensors.arrays cimport numpy
from graphcore._core.tensors.casting cimport cast_array, check_range, does_not_fit, round_floats
from graphcore._core.tensors.nested_lists cimport (
    BOOLS, COMPLEXES, INTEGERS, NO_KIND, TEXTS, Flattened, flatten, kind_of_dtype,
)
from graphcore._core.views.dtype cimport as_dtype, dtype_of
from graphcore._core.wire.fields cimport DT_BOOL, DT_FLOAT, DT_INT32, DT_INT64, DT_STRING, DT_UINT64


@cython.final
@cython.no_gc
cdef class Elements:
    pass


cdef Elements elements_of(DType dtype, tuple shape, Py_ssize_t count, data):
    cdef Elements elements = Elements.__new__(Elements)
    elements.dtype, elements.shape, elements.count, elements.data = dtype, shape, count, data
    return elements


cdef bint has_own_dtype(values) except -1:
    return hasattr(values, "__array__")


cdef Elements to_elements(values, DType dtype):
    if values is None:
        raise ValueError("None cannot be the value of a tensor.")
    if dtype is not None and dtype.traits & OPAQUE:
        raise TypeError(f"A tensor of {dtype.name} cannot be made from values.")
    if not has_own_dtype(values):
        return from_python(values, dtype)
    array = numpy().asarray(values)
    source = as_dtype(array.dtype)
    if dtype is None:
        dtype = source
    if DT_STRING in (source.as_datatype_enum, dtype.as_datatype_enum):
        return from_python(array, dtype)
    return elements_of(dtype, array.shape, array.size, cast_array(array, source, dtype))


cdef Elements from_python(values, DType dtype):
    flat = flatten(values)
    if dtype is None:
        dtype = choose_dtype(values, flat)
    elements = elements_of(dtype, tuple(flat.sizes), len(flat.items), flat.items)
    if flat.kind == NO_KIND:
        return elements
    wanted = kind_of_dtype(dtype)
    if (flat.kind == TEXTS) != (wanted == TEXTS) or flat.kind > wanted:
        kind_name = type(flat.example).__name__
        raise TypeError(f"A tensor of {dtype.name} cannot hold the {kind_name} {flat.example!r}.")
    if dtype.traits & QUANTIZED:
        if elements.shape[-1:] != (1,):
            raise TypeError(f"Give {dtype.name} values as a numpy array, or each as a tuple such as (3,).")
        elements.shape = elements.shape[:-1]
    if dtype.traits & (FLOATING | COMPLEX):
        elements.data = pack_floats(flat, dtype)
    elif wanted != TEXTS:
        elements.data = pack_integers(flat.items, dtype)
    return elements


cdef DType choose_dtype(values, Flattened flat):
    if flat.kind == TEXTS:
        return dtype_of(DT_STRING)
    if flat.has_own_dtypes:
        natural = numpy().array(values).dtype
        if natural == "float64" or natural == object:
            if flat.kind != INTEGERS:
                return dtype_of(DT_FLOAT)
        elif natural != "int64" or flat.kind != INTEGERS:
            return as_dtype(natural)
    if flat.kind == INTEGERS:
        lowest, highest = extremes(flat.items)
        if lowest >= INT32_MIN and highest <= INT32_MAX:
            return dtype_of(DT_INT32)
        return dtype_of(DT_INT64 if highest <= INT64_MAX or lowest < 0 else DT_UINT64)
    if flat.kind == COMPLEXES:
        return as_dtype("complex128")
    return dtype_of(DT_BOOL if flat.kind == BOOLS else DT_FLOAT)


cdef tuple extremes(list items):
    """Turns the items into plain integers, and returns the lowest and the highest."""
    cdef int64_t number, lowest = INT64_MAX, highest = INT64_MIN
    cdef int overflows = 0
    cdef bint any_overflows = False
    for i in range(len(items)):
        if type(items[i]) is not int:
            items[i] = int(items[i])
        number = PyLong_AsLongLongAndOverflow(items[i], &overflows)
        lowest, highest = min(lowest, number), max(highest, number)
        any_overflows |= overflows != 0
    return (min(items), max(items)) if any_overflows else (lowest, highest)


cdef bytes pack_integers(list items, DType dtype):
    cdef unsigned long long bits
    lowest, highest = extremes(items)
    if not dtype.traits & BOOL:
        check_range(lowest, highest, dtype)
    # Each number is stored in eight bytes, and the next one overwrites those that it does not need.
    packed = PyBytes_FromStringAndSize(NULL, len(items) * dtype.size + 8)
    out = PyBytes_AS_STRING(packed)
    for item in items:
        bits = PyLong_AsUnsignedLongLongMask(item)
        memcpy(out, &bits, 8)
        out += dtype.size
    return packed


cdef object pack_floats(Flattened flat, DType dtype):
    cdef bint is_complex = dtype.traits & COMPLEX
    doubles = PyBytes_FromStringAndSize(NULL, len(flat.items) * (16 if is_complex else 8))
    out = <double*>PyBytes_AS_STRING(doubles)
    try:
        for item in flat.items:
            if is_complex:
                pair = complex(item)
                out[0], out[1] = pair.real, pair.imag
            else:
                out[0] = item
            out += 2 if is_complex else 1
    except OverflowError:
        raise does_not_fit(max(flat.items, key=abs), dtype) from None
    return round_floats(doubles, dtype, flat.items)

"""Gives compiled code access to numpy's arrays and dtypes."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, fabs, isnan
from libc.string cimport memcpy

from graphcore._core.base.span cimport span
from graphcore._core.wire.fields cimport DT_LAST, base_dtype

cdef object numpy_module = None
cdef list numpy_dtypes = [None] * (DT_LAST + 1)


cdef object numpy():
    global numpy_module
    if numpy_module is None:
        import numpy as numpy_module
    return numpy_module


cpdef object numpy_dtype(DType dtype):
    number = base_dtype(dtype.as_datatype_enum)
    if numpy_dtypes[number] is None:
        if not dtype.is_numpy_compatible:
            raise TypeError(f"A tensor of dtype {dtype.name} has no numpy form.")
        numpy_dtypes[number] = numpy().dtype(dtype.as_numpy_dtype)
    return numpy_dtypes[number]


cdef Span memory_of(array) except *:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    memory = span(buffer.buf, buffer.len)
    PyBuffer_Release(&buffer)
    return memory


cdef object string_array(list strings):
    return numpy().fromiter(strings, object, len(strings))


def magnitudes(array):
    """Gives the least absolute value but for zeros, and the greatest. With a NaN, both are NaN.

    For a short array it is several times faster than numpy's reductions.
    """
    cdef double least = INFINITY, greatest = 0, size
    doubles = numpy().ascontiguousarray(array, "d")
    memory = memory_of(doubles)
    for i in range(memory.size // <Py_ssize_t>sizeof(double)):
        memcpy(&size, memory.data + i * sizeof(double), sizeof(double))
        size = fabs(size)
        if isnan(size):
            return size, size
        least, greatest = min(least, size if size else INFINITY), max(greatest, size)
    return least, greatest

"""Gives compiled code access to numpy's arrays and dtypes."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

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

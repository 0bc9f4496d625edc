"""From the shapes of a pool to TensorShapes, and back."""

from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport size, value
from graphcore._core.dims.shapes cimport MAX_RANK
from graphcore._core.views.tensor_shape cimport shape_of


cdef TensorShape tensor_shape(Shapes pool, Shape shape):
    cdef int64_t[MAX_RANK] numbers
    rank = pool.rank(shape)
    if rank < 0:
        return shape_of(None)
    for axis in range(rank):
        numbers[axis] = value(pool.at(shape, axis))
    sizes = PyTuple_New(rank)
    for axis in range(rank):
        number = <object>numbers[axis] if numbers[axis] >= 0 else None
        Py_INCREF(number)
        PyTuple_SET_ITEM(sizes, axis, number)
    return shape_of(sizes)


cdef Shape pooled_shape(Shapes pool, TensorShape shape) except Shape.ERROR:
    if shape._sizes is None:
        return Shape.UNKNOWN
    result = pool.new_shape(len(shape._sizes))
    for axis, number in enumerate(shape._sizes):
        if number is not None:
            pool.set_dim(result, axis, size(number))
    return result

"""From the shapes of a pool to TensorShapes, and back."""

from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from graphcore._core.base.limits cimport MAX_RANK
from graphcore._core.dims.dim cimport size, value
from graphcore._core.views.tensor_shape cimport shape_of


cdef enum:
    RECENT = 256
    LONGEST_RECENT = 7
    RECENT_BYTES = 8 * LONGEST_RECENT


cdef struct Sizes:
    int64_t rank
    int64_t[LONGEST_RECENT] numbers


# A graph has few distinct shapes, and a TensorShape never changes, so recent ones are given out again.
cdef list recent_shapes = [None] * RECENT
cdef Sizes[RECENT] recent_sizes


cdef TensorShape tensor_shape(Shapes pool, Shape shape):
    cdef int64_t[MAX_RANK] numbers
    cdef uint64_t mixed = 0
    rank = pool.rank(shape)
    if rank < 0:
        return shape_of(None)
    memset(numbers, 0, RECENT_BYTES)  # Comparing a fixed number of sizes needs no branch.
    for axis in range(rank):
        numbers[axis] = value(pool.at(shape, axis))
        mixed = (mixed + <uint64_t>numbers[axis] + 2) * 0x9e3779b97f4a7c15ULL
    if rank > LONGEST_RECENT:
        return new_shape(numbers, rank)
    cdef int slot = (mixed >> 56) % RECENT
    known = &recent_sizes[slot]
    if known.rank != rank or recent_shapes[slot] is None or memcmp(known.numbers, numbers, RECENT_BYTES):
        recent_shapes[slot] = new_shape(numbers, rank)
        known.rank = rank
        memcpy(known.numbers, numbers, RECENT_BYTES)
    return <TensorShape>recent_shapes[slot]


cdef TensorShape new_shape(const int64_t* numbers, int rank):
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

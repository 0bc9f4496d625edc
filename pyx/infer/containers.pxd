"""How handle data describes tensor lists and tensor arrays.

Plain precision has only the first item of each: the dtype and declared shape of the elements.
"""

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.handles cimport Handle, Handles
from graphcore._core.dims.shapes cimport Shape


cdef enum:  # the items of a list
    LIST_DECLARED
    LIST_OPEN_AXES  # 0 where the declared size is certainly -1; VACANT if certainly no rank is declared
    LIST_EXTENT  # [length, how many elements were never written]
    LIST_WRITTEN  # a shape that covers every element written; VACANT before the first
    LIST_VALUES  # as sizes, the integers of every element written, if all were pushed; VACANT likewise
    LIST_ITEMS


# An array's handle never changes, so what writes tell travels on its flow tensors.
cdef enum:  # the items of an array's handle, and of its flow
    ARRAY_ELEMENTS  # on the handle as declared; on the flow as LIST_WRITTEN
    ARRAY_EXTENT  # [the node that made the array, its length]; on the handle only a fixed length
    ARRAY_ITEMS


cdef inline Dim extent(Handles pool, Handle handle, int item, int axis) noexcept nogil:
    cdef Shape pair = pool.handle_shape(handle, item)
    return pool.at(pair, axis) if pool.rank(pair) == 2 else pool.unknown()


cdef inline bint tracks_list(Handles pool, Handle handle) noexcept nogil:
    return pool.symbolic and pool.handle_length(handle) == LIST_ITEMS


cdef inline Dim list_length(Handles pool, Handle handle) noexcept nogil:
    return extent(pool, handle, LIST_EXTENT, 0) if tracks_list(pool, handle) else pool.unknown()


cdef inline bint tracks_array(Handles pool, Handle handle, Handle flow) noexcept nogil:
    """Does the flow speak of this array?"""
    return pool.symbolic and extent(pool, handle, ARRAY_EXTENT, 0) == extent(pool, flow, ARRAY_EXTENT, 0)


cdef inline Dim array_length(Handles pool, Handle handle, Handle flow) noexcept nogil:
    return extent(pool, flow if tracks_array(pool, handle, flow) else handle, ARRAY_EXTENT, 1)

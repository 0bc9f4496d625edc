from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.dims.shapes cimport Shape, Shapes


cdef enum class Handle(int32_t):  # the dtypes and shapes behind a resource or variant
    ERROR = -1
    NONE = 0  # has no items


cdef enum:
    # As an item's dtype: there is nothing to describe yet, so the item gives way when it is relaxed.
    # Data that is one such item gives way as a whole.
    VACANT = -1


cdef struct HandleItem:
    int32_t dtype
    Shape shape


cdef class Handles(Shapes):
    # Handle data is immutable too. Each is a run of `handle_items`: its length, then its items.
    cdef Rows[HandleItem] handle_items
    # Symbolic precision: by a variable's origin, a shape that covers what unchecked assignments give it,
    # or ERROR. Its readers may have come first, so inference starts again if `reshapes` has grown.
    cdef Rows[Shape] assigned_shapes
    cdef int64_t reshapes
    # Any variable may hold any shape, after too many passes or an assignment to one of several variables.
    cdef bint variables_lost

    cdef inline int32_t handle_length(self, Handle handle) noexcept nogil:
        return self.handle_items[<int32_t>handle].dtype

    cdef Shape handle_shape(self, Handle handle, int64_t index) noexcept nogil  # UNKNOWN if there is none
    cdef int handle_dtype(self, Handle handle, int64_t index) noexcept nogil  # DT_INVALID if there is none
    cdef Handle handle(self, int dtype, Shape shape) except Handle.ERROR nogil  # of one item
    # To build a longer one, take `new_handle` and set its items before anything else sees it.
    cdef Handle new_handle(self, int64_t length) except Handle.ERROR nogil
    cdef int set_handle_item(self, Handle handle, int64_t index, int dtype, Shape shape) except -1 nogil
    cdef bint identical_handles(self, Handle a, Handle b) noexcept nogil
    # Data that fits either; NONE if their lengths or dtypes differ, VACANT aside.
    cdef Handle relax_handles(self, Handle a, Handle b) except Handle.ERROR nogil

"""Handle data."""

from graphcore._core.base.faults cimport fail
from graphcore._core.wire.fields cimport DT_INVALID


cdef inline bint is_vacant(Handles pool, Handle handle) noexcept nogil:
    return pool.handle_length(handle) == 1 and pool.handle_dtype(handle, 0) == VACANT


cdef class Handles(Shapes):
    def __cinit__(self):
        self.handle_items.push(HandleItem(0, Shape.UNKNOWN))

    cdef Shape handle_shape(self, Handle handle, int64_t index) noexcept nogil:
        if not 0 <= index < self.handle_length(handle):
            return Shape.UNKNOWN
        return self.handle_items[<int32_t>handle + 1 + index].shape

    cdef int handle_dtype(self, Handle handle, int64_t index) noexcept nogil:
        if not 0 <= index < self.handle_length(handle):
            return DT_INVALID
        return self.handle_items[<int32_t>handle + 1 + index].dtype

    cdef Handle handle(self, int dtype, Shape shape) except Handle.ERROR nogil:
        handle = self.new_handle(1)
        self.set_handle_item(handle, 0, dtype, shape)
        return handle

    cdef Handle new_handle(self, int64_t length) except Handle.ERROR nogil:
        if length <= 0:
            return Handle.NONE
        self.take_room(length + 1)
        start = self.handle_items.count
        self.handle_items.pad(start + 1 + length, HandleItem(DT_INVALID, Shape.UNKNOWN))
        self.handle_items[start].dtype = length
        return <Handle>start

    cdef int set_handle_item(self, Handle handle, int64_t index, int dtype, Shape shape) except -1 nogil:
        if not 0 <= index < self.handle_length(handle):
            fail("handle data of {} items has no item {}", self.handle_length(handle), index)
        self.handle_items[<int32_t>handle + 1 + index] = HandleItem(dtype, shape)
        return 0

    cdef bint identical_handles(self, Handle a, Handle b) noexcept nogil:
        if self.handle_length(a) != self.handle_length(b):
            return False
        for i in range(self.handle_length(a)):
            if self.handle_dtype(a, i) != self.handle_dtype(b, i):
                return False
            if not self.identical(self.handle_shape(a, i), self.handle_shape(b, i)):
                return False
        return True

    cdef Handle relax_handles(self, Handle a, Handle b) except Handle.ERROR nogil:
        if self.identical_handles(a, b) or is_vacant(self, b):
            return a
        if is_vacant(self, a):
            return b
        if self.handle_length(a) != self.handle_length(b):
            return Handle.NONE
        result = self.new_handle(self.handle_length(a))
        for i in range(self.handle_length(a)):
            first, second = self.handle_dtype(a, i), self.handle_dtype(b, i)
            if first == VACANT or second == VACANT:
                other = b if first == VACANT else a
                self.set_handle_item(result, i, self.handle_dtype(other, i), self.handle_shape(other, i))
            elif first == second:
                shape = self.relax(self.handle_shape(a, i), self.handle_shape(b, i))
                self.set_handle_item(result, i, first, shape)
            else:
                return Handle.NONE
        return result

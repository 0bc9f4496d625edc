"""Lends our allocator to numpy. Page faults take most of the time that copying a few megabytes needs."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport uint8_t
from libc.string cimport memset, strcpy

from graphcore._core.base.allocator cimport free_block, new_block, resize_block
from graphcore._core.tensors.arrays cimport numpy


cdef enum:  # These are places in the table of numpy's C API. Reading it directly spares us numpy's headers.
    GET_ABI_VERSION = 0
    SET_HANDLER = 304


cdef struct Handler:  # It has the layout of numpy's PyDataMem_Handler, version 1.
    char[127] name
    uint8_t version
    void* context
    void* (*allocate)(void* context, size_t size) noexcept nogil
    void* (*allocate_zeros)(void* context, size_t count, size_t size) noexcept nogil
    void* (*resize)(void* context, void* block, size_t size) noexcept nogil
    void (*release)(void* context, void* block, size_t size) noexcept nogil


ctypedef unsigned int (*GetVersion)() noexcept
ctypedef object (*SetHandler)(object handler)

cdef Handler handler
strcpy(handler.name, b"graphcore")
handler.version = 1
handler.allocate, handler.allocate_zeros = allocate, allocate_zeros
handler.resize, handler.release = resize, release
cdef object capsule = PyCapsule_New(&handler, b"mem_handler", NULL)


cdef object call_with_huge_pages(function, tuple arguments):
    table = <void**>PyCapsule_GetPointer(numpy().array.__self__._ARRAY_API, NULL)
    if (<GetVersion>table[<int>GET_ABI_VERSION])() >> 24 > 2:  # A later ABI may have another table.
        return function(*arguments)
    set_handler = <SetHandler>table[<int>SET_HANDLER]
    earlier = set_handler(capsule)  # This holds only for the current thread.
    try:
        return function(*arguments)
    finally:
        set_handler(earlier)


cdef void* allocate(void* context, size_t size) noexcept nogil:
    return new_block(max(size, <size_t>1))


cdef void* allocate_zeros(void* context, size_t count, size_t size) noexcept nogil:
    block = allocate(context, count * size)  # numpy has checked that the product fits.
    return block if block == NULL else memset(block, 0, count * size)


cdef void* resize(void* context, void* block, size_t size) noexcept nogil:
    return resize_block(block, max(size, <size_t>1))


cdef void release(void* context, void* block, size_t size) noexcept nogil:
    free_block(block)

"""Speeds up protobuf's parsing of a large message, which spends most of its time in page faults."""

from cpython.object cimport PyObject_LengthHint
from libc.stdlib cimport free


cdef extern from "base/heap.h" namespace "graphcore" nogil:
    void* make_heap_room(size_t size)


cdef enum:
    LARGE_MESSAGE = 1 << 19
    EXPANSION = 4  # Nodes take up to this many times their bytes once they are parsed.


def parse_in_room(parse, content, *message):
    """Calls `parse(*message, content)`, with room in the heap for what that will allocate."""
    cdef size_t size = PyObject_LengthHint(content, 0)
    room = make_heap_room(EXPANSION * size) if size >= LARGE_MESSAGE else NULL
    try:
        return parse(*message, content)
    finally:
        free(room)

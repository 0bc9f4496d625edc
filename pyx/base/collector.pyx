"""Pauses Python's garbage collector."""

cimport cython

import gc


cdef extern from "Python.h":
    bint PyGC_Disable()
    bint PyGC_Enable()


cdef enum:
    MANY_OBJECTS = 10_000


@cython.final
cdef class CollectorPause:
    """A block that makes many objects and no garbage. The collector would go over them again and again."""

    cdef bint was_collecting

    def __enter__(self):
        self.was_collecting = PyGC_Disable()

    def __exit__(self, error_type, error, traceback):
        if self.was_collecting:
            PyGC_Enable()
            if gc.get_count()[0] > MANY_OBJECTS:
                gc.collect(1)  # This makes them old in one pass, where the collector would take two.

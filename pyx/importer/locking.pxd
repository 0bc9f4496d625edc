cimport cython


@cython.final
cdef class GraphLock:
    # A graph and its bodies share one. An import changes rows without the GIL, so whatever reads them calls
    # `wait` first, and again after anything that could run Python code.
    cdef object lock
    cdef unsigned long holder  # the thread that has the lock, or 0
    cdef int depth
    cdef bint in_callback  # the graph may be read, but not changed

    cdef inline int wait(self) except -1:
        return self.wait_for_holder() if self.holder else 0

    cdef int wait_for_holder(self) except -1
    cdef int hold(self) except -1  # keeps other threads out, until `release`
    cdef int release(self) except -1

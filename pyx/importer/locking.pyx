"""The lock of a graph, which stays usable across a fork."""

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

import os
from _thread import RLock

# A lock is listed once for each thread that holds it or waits for it, so that a fork can find it.
cdef list locks_in_use = []
cdef unsigned long LOST_THREAD = <unsigned long>-1  # the holder of a graph that a fork caught in use


def release_after_fork():
    """Only the forking thread lives on in the child, so no other will finish its work or free its lock."""
    cdef GraphLock lock
    for lock in locks_in_use:
        if lock.holder != PyThread_get_thread_ident():
            lock.lock = RLock()
            if lock.holder:
                lock.holder = LOST_THREAD


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=release_after_fork)


@cython.final
cdef class GraphLock:
    def __cinit__(self):
        self.lock = RLock()

    cdef int wait_for_holder(self) except -1:
        while self.holder and self.holder != PyThread_get_thread_ident():
            self.hold()
            self.release()
        return 0

    cdef int hold(self) except -1:
        if self.holder == LOST_THREAD:
            raise RuntimeError(
                "another thread was using this graph when the process forked, so the child cannot use it"
            )
        locks_in_use.append(self)
        try:
            self.lock.acquire()
        except BaseException:
            locks_in_use.remove(self)
            raise
        self.holder = PyThread_get_thread_ident()
        self.depth += 1
        return 0

    cdef int release(self) except -1:
        self.depth -= 1
        if self.depth == 0:
            self.holder = 0
        self.lock.release()
        locks_in_use.remove(self)
        return 0

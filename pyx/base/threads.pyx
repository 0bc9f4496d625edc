"""Gives a second processor part of a large job."""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
    PyThread_start_new_thread, PyThread_type_lock,
)
from cpython.ref cimport Py_DECREF, Py_INCREF

import os


def has_second_processor():
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1) > 1


@cython.final
cdef class Beside:
    """Calls `work`, which should release the GIL, in another thread while a `with` block runs.

    The block ends only when the work has, and raises its error. If no thread has taken the work up by then,
    the block's own does it, unless the block has failed.
    """

    cdef object work  # It is None once a thread has taken it.
    cdef object error, process
    cdef PyThread_type_lock working

    def __cinit__(self, work):
        self.work, self.process, self.working = work, os.getpid(), PyThread_allocate_lock()
        if self.working == NULL:
            raise MemoryError()

    def __dealloc__(self):
        if self.working != NULL:
            PyThread_free_lock(self.working)

    def __enter__(self):
        Py_INCREF(self)
        if <long>PyThread_start_new_thread(run, <void*>self) == -1:
            Py_DECREF(self)

    def __exit__(self, error_type, error, traceback):
        work, self.work = self.work, None
        if work is None:
            if os.getpid() != self.process:
                raise RuntimeError("the process forked while another thread did part of this work")
            with nogil:
                PyThread_acquire_lock(self.working, WAIT_LOCK)
            PyThread_release_lock(self.working)
        elif error is None:
            work()
        failure, self.error = self.error, None
        if failure is not None and error is None:
            raise failure


cdef void run(void* address) noexcept with gil:
    beside = <Beside>address
    Py_DECREF(beside)
    work, beside.work = beside.work, None
    if work is not None:
        PyThread_acquire_lock(beside.working, WAIT_LOCK)
        try:
            work()
        except BaseException as error:
            beside.error = error
        work = None
        PyThread_release_lock(beside.working)

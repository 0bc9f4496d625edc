"""Gives a second processor part of a large job."""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
    PyThread_start_new_thread, PyThread_type_lock,
)
from cpython.ref cimport Py_DECREF, Py_INCREF

from graphcore._core.base.buffers cimport view_span

import os


cdef enum:
    HUGE_PAGE = 1 << 21
    MOST_CLAIMED = 1 << 24  # Past this, faulting in parallel gains more.


cdef void claim_pages(void* start, int64_t size) noexcept nogil:
    """Linux hands a freed page out again on the processor that freed it, which is seldom the second thread's.

    That one would get fresh pages, and in a virtual machine those can cost a hundred times as much.
    """
    for page in range(size // HUGE_PAGE + 2 if 0 < size <= MOST_CLAIMED else 0):
        (<char*>start)[min(page * HUGE_PAGE, size - 1)] = 0


def claim_view(memoryview view not None):
    """Does what `claim_pages` does, for a writable view."""
    if view.readonly or not view.c_contiguous:
        raise ValueError("The view must be writable and contiguous.")
    memory = view_span(view)
    with nogil:
        claim_pages(<void*>memory.data, memory.size)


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

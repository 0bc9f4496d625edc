"""Raising exceptions from code that runs without the GIL."""

from cpython.exc cimport PyErr_CheckSignals, PyErr_Clear, PyErr_ExceptionMatches
from libc.signal cimport SIG_DFL, sighandler_t

from graphcore._core.base.span cimport text_of

from graphcore.errors import OpError


cdef extern from "Python.h":
    sighandler_t PyOS_getsig(int number)


cdef int fail(const char* reason, int64_t a=0, int64_t b=0, int64_t c=0) except -1 with gil:
    raise ValueError(reason.decode().format(a, b, c))


cdef int fail_on(Span name, const char* reason, int64_t a=0, int64_t b=0) except -1 with gil:
    raise ValueError(reason.decode().format(a, b, name=repr(text_of(name))))


cdef int forgive_refusal() except -1 with gil:
    if not PyErr_ExceptionMatches(ValueError):
        return -1
    PyErr_Clear()
    return 0


cdef int raise_pending() except -1:
    return -1


cdef object take_error():
    try:
        raise_pending()
    except BaseException as error:
        return error


cdef object restated(error, str place):
    if isinstance(error, OpError):
        result = type(error)(None, None, f"{place}: {error}")
    elif isinstance(error, ValueError):
        result = ValueError(f"{place}: {error}")
    else:
        return error
    result.__cause__ = error.__cause__
    return result


cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


def has_default_action(int signal):
    """Unlike `signal.getsignal`, it sees a handler that a C library has installed."""
    return PyOS_getsig(signal) == SIG_DFL

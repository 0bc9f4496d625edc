from libc.stdint cimport int64_t

from graphcore._core.base.span cimport Span


# Each raises ValueError. In the reason, {} stands for the next number and {name} for the text.
cdef int fail(const char* reason, int64_t a=*, int64_t b=*, int64_t c=*) except -1 with gil
cdef int fail_on(Span name, const char* reason, int64_t a=*, int64_t b=*) except -1 with gil

# After a call that failed: clears its exception if that is a ValueError, else fails in turn.
cdef int forgive_refusal() except -1 with gil

# After a call that failed: the exception, no longer pending.
cdef object take_error()
# A refusal of the same class that says where it arose; any other exception as it is.
cdef object restated(error, str place)

# Lets Ctrl-C through; long loops call it through `poll_signals`.
cdef int check_signals() except -1 with gil


cdef inline int poll_signals(int64_t step) except -1 nogil:
    return check_signals() if step & 0xFFFF == 0xFFFF else 0

cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.dims.handles cimport Handle
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.frame cimport Facts


cdef struct Call:
    int32_t body
    const Span* function  # the attr's value that names it; NULL if it is the node's op
    const Facts* arguments
    const int32_t* sources  # for each argument, the caller's tensor that has its value, or ABSENT
    Facts* results
    int32_t num_arguments
    int32_t num_results


@cython.final
cdef class CallMemo:
    # The results of calls that read no argument's value, by body and the arguments' shapes and handle data.
    cdef Context context
    cdef Arena arena
    cdef NameMap keys
    cdef Rows[int32_t] starts  # in `results`, by id in `keys`
    cdef Rows[Facts] results
    cdef Rows[int64_t] key

    cdef bint recall(self, const Call* call) except -1 nogil
    cdef int remember(self, const Call* call) except -1 nogil
    cdef void clear(self) noexcept nogil


cdef Handle with_fresh_unknowns(Context c, Handle handle) except Handle.ERROR nogil

cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.frame cimport Frame


cdef struct Site:  # where a function is run from
    const Span* function  # the attr's value that names it; NULL if it is the node's op
    int32_t scope  # that the node is in; ABSENT for the graph itself
    int32_t node


cdef struct CallScope:
    Site site
    void* body
    int32_t first_shape  # in CallScopes.shapes, which go by the body's tensors
    int32_t depth
    int64_t entered  # the clock's time when it was last inferred


@cython.final
cdef class CallScopes:
    # The shapes inside each function, for each path of nodes that leads to it. A loop keeps its last pass.
    cdef Rows[CallScope] rows
    cdef NameMap sites  # ids are indices of `rows`
    cdef Arena arena
    cdef Rows[Shape] shapes
    cdef int64_t clock

    cdef int32_t enter(self, const Frame* frame, const Span* function) except -1 nogil
    cdef void keep_shapes(self, const Frame* frame) noexcept nogil
    cdef bint was_entered_since(
        self, int64_t time, const Frame* caller, int32_t node, const Span* function
    ) noexcept nogil

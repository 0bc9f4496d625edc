cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.ir.graph cimport BackEdge, IrGraph
from graphcore._core.ir.scan_order cimport Order
from graphcore._core.ops.catalog cimport Catalog, Signature
from graphcore._core.ops.definition cimport Op
from graphcore._core.wire.scan cimport Scan


cdef struct Body:  # a function with its attrs settled
    const Signature* signature
    const int32_t* returns  # a tensor for each output; NULL if the body cannot be inferred
    int32_t first_node  # a node for each argument, then the function's own
    int32_t past_node
    int32_t first_tensor
    int32_t past_tensor
    int64_t cost  # of inferring it once: its nodes and tensors, and more for many inputs or long attrs


@cython.final
cdef class Bodies:
    # The bodies of the functions that have been called, all in one store. They have data edges only.
    cdef Catalog catalog
    cdef IrGraph ir
    cdef Rows[Body] rows
    cdef NameMap signatures  # keyed by address; ids are indices of `rows`
    cdef NameMap references  # keyed by a func attr and the signature that its placeholders refer to
    cdef Rows[int32_t] referenced
    cdef bint skips_unknown_ops  # else a body with one is refused
    cdef Op argument_op
    cdef Rows[int32_t] builds  # how many bodies each function has had
    cdef int64_t spent  # on building, beyond what the size of the library pays for
    # Of the body being built:
    cdef Scan scan
    cdef Order order
    cdef NameMap argument_names
    cdef Rows[int32_t] argument_starts
    cdef NameMap return_names
    cdef Rows[Span] return_values
    cdef Rows[BackEdge] back_edges
    cdef int32_t current

    cdef int32_t of_signature(self, const Signature* signature) except -1 nogil
    # Of a NameAttrList, in a body with the signature `outer` or NULL. ABSENT if there is no such function.
    cdef int32_t of_reference(self, const Span* function, const Signature* outer) except -2 nogil
    cdef mark(self)
    cdef rewind(self, mark)

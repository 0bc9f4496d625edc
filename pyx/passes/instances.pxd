"""Function bodies with their attrs settled, and with wires numbered as a graph's are."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.ops.catalog cimport Catalog, Signature
from graphcore._core.ops.definition cimport Op
from graphcore._core.passes.draft cimport Draft, Wire


@cython.final
cdef class Instance:
    # A wire has a plain port. Only one from an op without a definition keeps its `output`.
    cdef Draft draft
    cdef str name
    cdef const Signature* signature
    cdef Rows[int32_t] first_positions  # by argument: where its tensors start among a call's inputs
    cdef Rows[Wire] results  # one for each output of a call

    cdef inline int32_t position(self, Wire argument) noexcept:
        return self.first_positions[argument.node - self.draft.arguments[0]] + argument.port


@cython.final
cdef class Instances:
    # A callee is a function's id, then an attr id for each attr that the function declares.
    cdef Draft graph
    cdef Catalog catalog  # on the graph's attrs and library
    cdef long long opened
    cdef public bint keeps_compiled_calls  # inlining leaves alone each call that XLA must compile

    cdef inline const Op* op(self, Draft draft, int32_t node) except NULL:
        return self.catalog.find_op(draft.nodes[node].op)

    cdef tuple called_by(self, Draft draft, int32_t node)  # None unless it is a call
    cdef tuple referred_to(self, Span function)  # by a NameAttrList; None unless the library has it
    cdef Instance open(self, tuple callee)  # a new draft each time
    # Writes back an instance of a function without attrs, under the name in its header. That spends it.
    cdef int store(self, Instance body) except -1

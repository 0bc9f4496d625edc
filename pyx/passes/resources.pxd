"""Follows variables, tables and other state from the nodes that name them to the nodes that use them."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.walks cimport NodeSet


cdef enum Action:
    HOLDS
    PASSES_ON
    READS  # a variable, without changing it
    WRITES  # the variable that is its first input
    BRANCHES
    LOOPS
    CALLS


@cython.final
cdef class Resource:
    cdef readonly tuple key  # the same in every copy of a graph
    cdef readonly str name  # of the first node that holds it
    cdef readonly str op
    cdef readonly str function  # one in which a node holds it; else empty
    cdef readonly bint is_variable
    cdef public bint is_frozen  # it is to become a constant, as every variable is unless the caller says no
    cdef readonly list holders  # the nodes of the graph that hold it, or run a function that does
    cdef readonly list reads  # likewise, the nodes that read a variable
    cdef readonly int dtype  # of a variable
    cdef readonly bytes shape  # of a variable, as a TensorShapeProto
    cdef readonly list uses  # all but the plain reads of a variable
    cdef bint is_ref


@cython.final
cdef class Use:
    cdef readonly str name  # of the node, which may be in a function
    cdef readonly str op
    cdef readonly Resource written  # the variable that it writes, if it is a plain write
    cdef readonly bint is_in_function
    cdef readonly int32_t top  # that node in the graph, or the one that runs its function


@cython.final
cdef class Step:  # what one node does with resources
    cdef int32_t node
    cdef Action action
    cdef tuple inputs  # a Resource or None for each data input
    cdef tuple outputs  # likewise, but it may stop short
    cdef list scopes  # of its functions: as `function_keys` lists them


@cython.final
cdef class Scope:  # the graph, or a function with certain resources as its arguments
    cdef IrGraph graph
    cdef Body body  # None for the graph
    cdef tuple arguments
    cdef tuple results  # None until it is traced
    cdef dict held  # resources by node and port
    cdef NodeSet holding  # the keys of `held`, for speed
    cdef list steps


@cython.final
cdef class Tracer:
    cdef Module module
    cdef readonly dict resources  # by key
    cdef dict scopes_by_use
    cdef list scopes  # each after those that it runs, recursion aside; the graph is last
    cdef int32_t top
    cdef int depth


cdef tuple resource_key(IrGraph graph, int32_t node)  # Nodes with one key hold the same variable or table.

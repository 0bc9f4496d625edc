cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.importer.name_index cimport NameIndex
from graphcore._core.infer.refiner cimport Refiner
from graphcore._core.ir.functions cimport Bodies
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ops.catalog cimport Catalog


cdef struct HintChange:
    int32_t tensor
    Shape hint
    Shape shape


cdef class Workspace:
    # All the state of one graph, and its transactions. An import changes rows without the GIL,
    # so whatever reads them calls `wait` first, and again after anything that could run Python code.
    cdef Catalog catalog
    cdef IrGraph ir
    cdef Bodies bodies
    cdef Refiner refiner
    cdef NameIndex name_index
    cdef list owners  # of the bytes that rows point into
    cdef Rows[HintChange] hint_changes
    cdef readonly list _undo  # callables that the facade wants run, newest first, if the transaction fails
    cdef object lock
    cdef unsigned long holder  # the thread that has the lock, or 0
    cdef int depth
    cdef public bint _in_callback  # the graph may be read, but not changed

    cdef inline int wait(self) except -1:
        return self.wait_for_holder() if self.holder else 0

    cdef int wait_for_holder(self) except -1
    cdef int hold(self) except -1  # keeps other threads out, until `release`
    cdef int release(self) except -1
    cdef int require_changeable(self) except -1
    cdef int set_hint(self, int32_t tensor, Shape hint) except -1  # merges it in; within a transaction
    cdef mark(self)
    cdef rewind(self, mark)


@cython.final
cdef class Transaction:
    # A context manager. It may nest; an exception undoes all that was done within it.
    cdef Workspace graph
    cdef object mark

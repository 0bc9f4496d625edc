cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.importer.name_index cimport NameIndex
from graphcore._core.infer.refiner cimport Refiner
from graphcore._core.infer.updating cimport ShapeUpdater
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ops.catalog cimport Catalog


@cython.final
cdef class GraphLock:
    # A graph and its bodies share one. An import changes rows without the GIL, so whatever reads them calls
    # `wait` first, and again after anything that could run Python code.
    cdef object lock
    cdef unsigned long holder  # the thread that has the lock, or 0
    cdef int depth
    cdef bint in_callback  # the graph may be read, but not changed

    cdef inline int wait(self) except -1:
        return self.wait_for_holder() if self.holder else 0

    cdef int wait_for_holder(self) except -1
    cdef int hold(self) except -1  # keeps other threads out, until `release`
    cdef int release(self) except -1


cdef class Workspace:
    # A module's graph, or one of its bodies, with the shapes of its tensors, its lock and its transactions.
    cdef Module module
    cdef Catalog catalog
    cdef IrGraph ir
    cdef Refiner refiner
    cdef ShapeUpdater updater
    cdef GraphLock lock
    cdef NameIndex name_index
    cdef Rows[int32_t] last_control_edges  # for imports, by source node; stale entries are harmless

    cdef inline int wait(self) except -1:
        return self.lock.wait()

    cdef int attach(self, Module module, IrGraph ir) except -1
    cdef int require_changeable(self) except -1
    cdef int set_hint(self, int32_t tensor, Shape hint) except -1  # merges it in; within a transaction
    cdef mark(self)
    cdef rewind(self, mark)


@cython.final
cdef class Transaction:
    # A context manager. It may nest; an exception undoes all that was done within it.
    cdef Workspace graph
    cdef object mark

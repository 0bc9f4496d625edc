"""A graph's state, and all-or-nothing changes to it."""

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

import os
from _thread import RLock

# A graph is listed once for each thread that holds its lock or waits for it, so that a fork can find it.
cdef list graphs_in_use = []
cdef unsigned long LOST_THREAD = <unsigned long>-1  # the holder of a graph that a fork caught in use


def release_after_fork():
    """Only the forking thread lives on in the child, so no other will finish its work or free its lock."""
    cdef Workspace graph
    for graph in graphs_in_use:
        if graph.holder != PyThread_get_thread_ident():
            graph.lock = RLock()
            if graph.holder:
                graph.holder = LOST_THREAD


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=release_after_fork)


cdef int lock_graph(Workspace graph) except -1:
    if graph.holder == LOST_THREAD:
        raise RuntimeError(
            "another thread was using this graph when the process forked, so the child cannot use it"
        )
    graphs_in_use.append(graph)
    try:
        graph.lock.acquire()
    except BaseException:
        graphs_in_use.remove(graph)
        raise
    return 0


cdef int unlock_graph(Workspace graph) except -1:
    graph.lock.release()
    graphs_in_use.remove(graph)
    return 0


cdef class Workspace:
    def __cinit__(self):
        self.catalog = Catalog()
        self.ir = IrGraph(self.catalog)
        self.bodies = Bodies(self.catalog)
        self.refiner = Refiner(self.ir, self.bodies)
        self.name_index = NameIndex(self.ir)
        self.owners, self._undo = [], []
        self.lock = RLock()

    def _transaction(self):
        return Transaction(self)

    cdef int wait_for_holder(self) except -1:
        while self.holder and self.holder != PyThread_get_thread_ident():
            lock_graph(self)
            unlock_graph(self)
        return 0

    cdef int hold(self) except -1:
        lock_graph(self)
        self.holder = PyThread_get_thread_ident()
        self.depth += 1
        return 0

    cdef int release(self) except -1:
        self.depth -= 1
        if self.depth == 0:
            self.holder = self.ir.changes.count = self.hint_changes.count = 0
            self._undo.clear()
        unlock_graph(self)
        return 0

    cdef int require_changeable(self) except -1:
        if self._in_callback:
            raise RuntimeError("a graph cannot be changed from its own shape rule or device function")
        return 0

    cdef int set_hint(self, int32_t tensor, Shape hint) except -1:
        before = HintChange(tensor, self.ir.outputs[tensor].hint, self.refiner.facts[tensor].shape)
        shape = self.refiner.context.merge(before.shape, hint)
        if before.hint != Shape.ERROR:
            hint = self.refiner.context.merge(before.hint, hint)
        self.hint_changes.push(before)
        self.ir.outputs[tensor].hint, self.refiner.facts[tensor].shape = hint, shape
        return 0

    cdef mark(self):
        parts = self.catalog.mark(), self.ir.mark(), self.bodies.mark(), self.refiner.mark()
        return parts, len(self.owners), self.hint_changes.count, len(self._undo)

    cdef rewind(self, mark):
        (catalog, ir, bodies, refiner), owners, hint_changes, undo = mark
        while self.hint_changes.count > hint_changes:
            self.hint_changes.count -= 1
            change = self.hint_changes[self.hint_changes.count]
            self.ir.outputs[change.tensor].hint = change.hint
            self.refiner.facts[change.tensor].shape = change.shape
        self.refiner.rewind(refiner)
        self.bodies.rewind(bodies)
        self.ir.rewind(ir)
        self.catalog.rewind(catalog)
        if self.name_index.covered > self.ir.nodes.count:
            self.name_index = NameIndex(self.ir)
        del self.owners[owners:]
        while len(self._undo) > undo:
            self._undo.pop()()


@cython.final
cdef class Transaction:
    def __cinit__(self, Workspace graph not None):
        self.graph = graph

    def __enter__(self):
        if self.mark is not None:
            raise RuntimeError("the transaction is already open")
        self.graph.hold()
        try:
            self.graph.require_changeable()
            self.mark = self.graph.mark()
        except BaseException:
            self.graph.release()
            raise

    def __exit__(self, error_type, error, traceback):
        mark, self.mark = self.mark, None
        if mark is None:
            raise RuntimeError("the transaction is not open")
        try:
            if error_type is not None:
                self.graph.rewind(mark)
        finally:
            self.graph.release()

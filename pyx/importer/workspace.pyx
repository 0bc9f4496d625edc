"""A graph's state, its lock, and all-or-nothing changes to it."""

from cpython.pythread cimport PyThread_get_thread_ident

from graphcore._core.base.span cimport bytes_span
from graphcore._core.ir.checking cimport check_changes

import os
from _thread import RLock

from graphcore._core.families import import_families

import_families()

# A lock is listed once for each thread that holds it or waits for it, so that a fork can find it.
cdef list locks_in_use = []
cdef unsigned long LOST_THREAD = <unsigned long>-1  # the holder of a graph that a fork caught in use


def release_after_fork():
    """Only the forking thread lives on in the child, so no other will finish its work or free its lock."""
    cdef GraphLock lock
    for lock in locks_in_use:
        if lock.holder != PyThread_get_thread_ident():
            lock.lock = RLock()
            if lock.holder:
                lock.holder = LOST_THREAD


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=release_after_fork)


cdef class GraphLock:
    """The lock of a graph, which stays usable across a fork."""

    def __cinit__(self):
        self.lock = RLock()

    def __enter__(self):
        self.hold()

    def __exit__(self, error_type, error, traceback):
        self.release()

    cdef int wait_for_holder(self) except -1:
        while self.holder and self.holder != PyThread_get_thread_ident():
            self.hold()
            self.release()
        return 0

    cdef int hold(self) except -1:
        if self.holder == LOST_THREAD:
            raise RuntimeError(
                "another thread was using this graph when the process forked, so the child cannot use it"
            )
        if self.holder == PyThread_get_thread_ident():
            self.depth += 1
            return 0
        locks_in_use.append(self)
        try:
            self.lock.acquire()
        except BaseException:
            locks_in_use.remove(self)
            raise
        self.holder = PyThread_get_thread_ident()
        self.depth += 1
        return 0

    cdef int release(self) except -1:
        self.depth -= 1
        if self.depth == 0:
            self.holder = 0
            self.lock.release()
            locks_in_use.remove(self)
        return 0


cdef class Workspace:
    def __cinit__(self):
        module = Module()
        self.lock = GraphLock()
        self.attach(module, module.graph)

    cdef int attach(self, Module module, IrGraph ir) except -1:
        self.module, self.catalog, self.ir = module, module.catalog, ir
        self.refiner, self.name_index = Refiner(module, ir), NameIndex(ir)
        self.updater = ShapeUpdater(self.refiner)
        return 0

    @property
    def _module(self):
        """What passes work on. Only a graph that no other thread has may be handed to one."""
        return self.module

    def _transaction(self):
        return Transaction(self)

    def _copy_rows(self, Workspace origin not None, bint with_nodes=True):
        """Makes this new graph a copy of another, with which it shares the weights."""
        with Transaction(origin):
            module = origin.module.copy(with_nodes)
            self.attach(module, module.graph)
            if with_nodes:
                self.refiner.copy_from(origin.refiner)

    def _open_body(self, Workspace model not None, str name not None, list shapes, list handles):
        """Makes this new graph show a function. The lists have what its header says of each argument."""
        body, self.lock = model.module.body_of(model.module.function_named(name)), model.lock
        self.attach(model.module, body)
        self.refiner.add_facts()
        context = self.refiner.context
        for i in range(body.arguments.count):
            facts = &self.refiner.facts[body.nodes[body.arguments[i]].first_output]
            facts.shape = context.from_proto(bytes_span(shapes[i]))
            if handles[i] is not None:
                facts.handle = context.handle(handles[i][0], context.from_proto(bytes_span(handles[i][1])))
        self.updater.infer_body()

    def _commit(self, str cause not None, str shape_cause=None):
        """Ends an edit: checks what has changed, and infers what follows from it.

        A ValueError starts with `cause`, or with `shape_cause` if inference refuses, and names the node.
        """
        cdef Rows[int32_t] changed
        try:
            with nogil:
                check_changes(self.ir, &changed)
            self.name_index, cause = NameIndex(self.ir), shape_cause or cause
            self.updater.update(&changed)
        except ValueError as error:
            raise ValueError(f"{cause}: {error}") from error.__cause__

    cdef int require_changeable(self) except -1:
        if self.lock.in_callback:
            raise RuntimeError("a graph cannot be changed from its own shape rule or device function")
        if self.ir is not self.module.graph:
            raise ValueError("This is the body of a function. Edit, copy or save the graph that has it.")
        return 0

    cdef int set_hint(self, int32_t tensor, Shape hint) except -1:
        output, facts = self.ir.outputs[tensor], self.refiner.facts[tensor]
        facts.shape = self.refiner.context.merge(facts.shape, hint)
        if output.hint != Shape.ERROR:
            hint = self.refiner.context.merge(output.hint, hint)
        self.ir.set_hint(tensor, hint)
        return self.updater.set_facts(tensor, facts)

    cdef mark(self):
        return self.module.mark(), self.updater.changes.count, self.refiner.mark()

    cdef rewind(self, mark):
        module, changes, refiner = mark
        self.updater.rewind(changes)
        self.refiner.rewind(refiner)
        self.module.rewind(module)
        if self.name_index.covered > self.ir.nodes.count:
            self.name_index = NameIndex(self.ir)


cdef class Transaction:
    def __cinit__(self, Workspace graph not None):
        self.graph = graph

    def __enter__(self):
        if self.mark is not None:
            raise RuntimeError("the transaction is already open")
        self.graph.lock.hold()
        try:
            self.graph.require_changeable()
            self.mark = self.graph.mark()
            self.graph.module.journal.depth += 1
        except BaseException:
            self.graph.lock.release()
            raise

    def __exit__(self, error_type, error, traceback):
        mark, self.mark, journal = self.mark, None, self.graph.module.journal
        if mark is None:
            raise RuntimeError("the transaction is not open")
        try:
            if error_type is not None:
                self.graph.rewind(mark)
        finally:
            journal.depth -= 1
            if journal.depth == 0:
                journal.changes.count = self.graph.updater.changes.count = 0
                journal.undo.clear()
            self.graph.lock.release()

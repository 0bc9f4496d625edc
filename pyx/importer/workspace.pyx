"""A graph's state, its lock, and all-or-nothing changes to it."""

from cpython.pythread cimport PyThread_get_thread_ident

from graphcore._core.base.limits cimport CALL_BUDGET
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport bytes_span, text_of
from graphcore._core.dims.handles cimport Handle
from graphcore._core.infer.frame cimport Facts
from graphcore._core.infer.updating cimport hint_of
from graphcore._core.ir.attrs cimport set_value
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.checking cimport check_changes
from graphcore._core.wire.attrs cimport LIST_FIELD, SHAPE_KIND
from graphcore._core.wire.writer cimport Writer

import os
from _thread import RLock

from graphcore._core.families import import_families

import_families()

# A lock is listed once for each thread that holds it or waits for it, so that a fork can find it.
cdef list locks_in_use = []
cdef dict awaited = {}  # It maps each thread that waits for a graph to that graph's lock.
cdef unsigned long LOST_THREAD = <unsigned long>-1  # the holder of a graph that a fork caught in use


def release_after_fork():
    """Only the forking thread lives on in the child, so no other will finish its work or free its lock."""
    cdef GraphLock lock
    awaited.clear()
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
            if not self.lock.acquire(False):
                wait_and_acquire(self)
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


cdef int wait_and_acquire(GraphLock lock) except -1:
    """Refuses to wait for a thread that waits, perhaps through others, for this one."""
    cdef GraphLock other = lock
    cdef unsigned long thread = PyThread_get_thread_ident()
    while other is not None and other.holder:
        if other.holder == thread:
            raise RuntimeError("two threads each hold a graph that the other needs; neither could go on")
        other = awaited.get(other.holder)
    awaited[thread] = lock
    try:
        lock.lock.acquire()
    finally:
        del awaited[thread]
    return 0


cdef class Deferral:
    def lets_enter_calls(self, Workspace body):
        """Tells whether all functions are sound. If not, the body is inferred again once they are."""
        raise NotImplementedError

    cdef bint settle(self, Workspace graph) except -1:
        raise NotImplementedError

    cdef int commit(self) except -1:
        raise NotImplementedError


cdef class Workspace:
    def __cinit__(self):
        module = Module()
        self.lock, self.body_marks = GraphLock(), []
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

    @property
    def _root(self):
        return self.root()

    def _transaction(self):
        return Transaction(self)

    def _on_rollback(self, undo):
        """Has this called if an open transaction is undone."""
        self.module.journal.on_rollback(undo)

    def _copy_rows(self, Workspace origin not None, bint with_nodes=True):
        """Makes this new graph a copy of another, with which it shares the weights."""
        origin._require_whole()
        with Transaction(origin):
            origin._require_sound()
            module, self.has_unread_model = origin.module.copy(with_nodes), origin.has_unread_model
            self.attach(module, module.graph)
            if with_nodes:
                self.refiner.copy_from(origin.refiner)

    def _open_body(self, Workspace model not None, str name not None):
        """Makes this new graph show a function. It has no shapes until `_infer_traced`."""
        self.lock, self.owner = model.lock, model
        self.attach(model.module, model.module.body_of(model.module.function_named(name)))

    def _infer_traced(self):
        """Infers all of a body, from what the function's header says of each argument."""
        cdef Body body = self.ir
        with Transaction(self.owner):
            self.owner.body_marks.append((self, self.mark()))
            self.refiner.add_facts()
            enters_calls = self.owner.deferral is None or self.owner.deferral.lets_enter_calls(self)
            shapes, handles = self._traced_arguments()  # The call above may have changed the header.
            forget_memo(self)
            context = self.refiner.context
            for i in range(body.arguments.count):
                facts = Facts(traced_shape(self, shapes[i]), Handle.NONE, NULL)
                if handles[i] is not None:
                    facts.handle = context.handle(handles[i][0], traced_shape(self, handles[i][1]))
                self.updater.set_facts(body.nodes[body.arguments[i]].first_output, facts)
            if not enters_calls:
                self.refiner.spent = CALL_BUDGET + 1
            self.updater.infer_body()

    @property
    def _is_checked(self):
        return self.ir.is_checked

    @property
    def _is_current(self):
        """Tells whether this is still its function's body, which a rollback or a new op may have replaced."""
        cdef Body body = self.ir
        own = &self.module.own_bodies
        if body.function >= own.count or own.items[body.function] == ABSENT:
            return False
        return self.module.bodies[own.items[body.function]] is body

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
        if self.owner is not None and not self._is_current:
            raise ValueError("This body is no longer its function's. Take it from `graph.functions` again.")
        if not self.ir.is_checked:
            reason = (<Body>self.ir).fault or "it declares attrs"
            raise ValueError(f"Function {text_of((<Body>self.ir).name)!r} cannot be changed: {reason}.")
        return 0

    cpdef _require_sound(self):
        self.wait()
        if self.root().deferral is not None and not self.lock.in_callback:
            self.root().deferral.commit()

    cpdef _require_whole(self):
        if self.owner is not None:
            raise ValueError("This is the body of a function. Copy, transform or save the graph that has it.")

    cdef int set_hint(self, int32_t tensor, Shape hint) except -1:
        forget_memo(self)
        old, facts = hint_of(self.updater, tensor), self.refiner.facts[tensor]
        facts.shape = self.refiner.context.merge(facts.shape, hint)
        if old != Shape.ERROR:
            hint = self.refiner.context.merge(old, hint)
        if self.owner is None:
            self.ir.set_hint(tensor, hint)
        else:
            record_hint(self, tensor, hint)
        return self.updater.set_facts(tensor, facts)

    cdef mark(self):
        return self.updater.changes.count, self.refiner.mark(), self.has_unread_model

    cdef rewind(self, mark):
        changes, refiner, self.has_unread_model = mark
        self.updater.rewind(changes)
        self.refiner.rewind(refiner)
        self.frames = None
        forget_memo(self)
        if self.owner is not None:
            (<Body>self.ir).index_interface()
        if self.name_index.covered > self.ir.nodes.count:
            self.name_index = NameIndex(self.ir)


cdef int forget_memo(Workspace graph) except -1:
    """A Graph keeps results for as long as its revision lasts, but that does not cover shapes."""
    if getattr(graph, "_last_memo", None) is not None:
        graph._last_memo = None
    return 0


cdef Shape traced_shape(Workspace body, bytes proto) except Shape.ERROR:
    """No import checks the shapes in a function's header, so one that is invalid counts as unknown."""
    try:
        return body.refiner.context.from_proto(bytes_span(proto))
    except ValueError:
        return Shape.UNKNOWN


cdef int record_hint(Workspace graph, int32_t tensor, Shape hint) except -1:
    """Puts a hint into the attr in which a body keeps those of a node."""
    node, out = graph.ir.outputs[tensor].node, Writer()
    row, shapes = graph.ir.nodes[node], out.begin(LIST_FIELD)
    for each in range(row.first_output, row.first_output + row.num_outputs):
        shape = hint if each == tensor else hint_of(graph.updater, each)
        start = out.begin(SHAPE_KIND)
        graph.refiner.context.write_proto(Shape.UNKNOWN if shape == Shape.ERROR else shape, out)
        out.end(start)
    out.end(shapes)
    return set_value(graph.ir, node, "_output_shapes", out.written())


cdef class Transaction:
    def __cinit__(self, Workspace graph not None):
        self.graph = graph

    def __enter__(self):
        if self.mark is not None:
            raise RuntimeError("the transaction is already open")
        graph, root = self.graph, self.graph.root()
        graph.lock.hold()
        try:
            graph.require_changeable()
            self.mark = graph.module.mark(), root.mark(), len(root.body_marks)
            if graph is not root:
                root.body_marks.append((graph, graph.mark()))
            journal = graph.module.journal
            if journal.depth == 0:
                journal.settled_attrs = graph.catalog.attrs.rows.count
            journal.depth += 1
        except BaseException:
            graph.lock.release()
            raise

    def __exit__(self, error_type, error, traceback):
        cdef Workspace body
        mark, self.mark, journal, root = self.mark, None, self.graph.module.journal, self.graph.root()
        if mark is None:
            raise RuntimeError("the transaction is not open")
        try:
            if error_type is not None:
                roll_back(root, mark)
        finally:
            journal.depth -= 1
            if journal.depth == 0:
                journal.changes.count = root.updater.changes.count = 0
                journal.undo.clear()
                while root.body_marks:
                    body = root.body_marks.pop()[0]
                    body.updater.changes.count = 0
            root.lock.release()


cdef int roll_back(Workspace root, mark) except -1:
    cdef Workspace body
    module_mark, root_mark, num_bodies = mark
    root.module.rewind(module_mark)
    root.rewind(root_mark)
    bodies = {}
    while len(root.body_marks) > num_bodies:
        body, body_mark = root.body_marks.pop()
        body.rewind(body_mark)
        bodies[body] = None
    # These were first shown within the transaction. Inferring one may give another its blank shapes.
    for body in [body for body in bodies if body.refiner.facts.count < body.ir.outputs.count]:
        body._infer_traced()
    return 0

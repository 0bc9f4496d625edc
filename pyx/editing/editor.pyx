"""Ends an edit in place: all of it is checked and kept, or all of it is undone."""

from graphcore._core.base.faults cimport restated
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport text_of, text_span
from graphcore._core.editing.callers cimport CallIndex, callees_leading_to, mark_callers
from graphcore._core.editing.frames cimport frames_of
from graphcore._core.editing.loop_checks cimport loop_fault
from graphcore._core.editing.loop_shapes cimport outdate_loop_variables
from graphcore._core.importer.name_index cimport NameIndex
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.infer.updating cimport RecordsShapes
from graphcore._core.ir.attrs cimport given_attr, number_attr
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.checking cimport check_changes, describe_node
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.ranks cimport is_large_change, update_ranks
from graphcore._core.ir.rows cimport BUILT, CHANGED, OUTDATED, REDEFINED, RETURN
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.ops.dtypes cimport dtype_name
from graphcore._core.ops.traits cimport CONSTANT, PLACEHOLDER
from graphcore._core.passes.effects cimport holds_state
from graphcore._core.passes.invalidate_shapes cimport forget_downstream, records_shapes
from graphcore._core.passes.resources cimport resource_key
from graphcore._core.views.elements cimport Operation
from graphcore._core.wire.attrs cimport TENSOR_KIND
from graphcore._core.wire.fields cimport TENSOR_DTYPE
from graphcore._core.wire.reader cimport number_field
from graphcore._core.wire.scan cimport CONTROL

from functools import partial

from graphcore.model import following
from graphcore.model.record import model_of


cdef enum:
    FIRST_CREDIT = 1 << 14  # Credit is counted in nodes that are checked or inferred.
    CREDIT_PER_CHANGE = 16


cdef class Editing:
    def __cinit__(self, ScopedGraph graph not None):
        self.graph = graph

    def __enter__(self):
        cdef ScopedGraph root = <ScopedGraph>self.graph.root()
        if self.transaction is not None:
            raise RuntimeError("The edit is already open.")
        transaction = Transaction(self.graph)
        with root.lock:
            if root.has_unread_model:  # What the record says is read off the nodes as they came.
                model_of(root)
                root.has_unread_model = False
            transaction.__enter__()
        try:
            self.graph._require_open()
            root._require_open()
            self.is_outermost = root.deferral is None
            self.editor = Editor(root) if self.is_outermost else <Editor>root.deferral
            self.was_settled = self.editor.is_settled
            self.editor.note_change(self.graph)
        except BaseException as error:
            transaction.__exit__(type(error), error, None)
            raise
        self.transaction, root.deferral = transaction, self.editor
        return self.editor

    def __exit__(self, error_type, error, traceback):
        transaction, self.transaction = self.transaction, None
        if transaction is None:
            raise RuntimeError("The edit was undone when a block that began before it ended.")
        try:
            if error_type is None:
                self.editor.note_change(self.graph)
                self.graph.refiner.add_facts()  # An unsound block may look at a helper node of this edit.
                self.editor.is_settled = self.was_settled and self.is_harmless and self.graph.owner is None
                if self.is_outermost:
                    self.editor.commit()
        except BaseException as refusal:
            error_type = type(refusal)
            raise
        finally:
            if self.is_outermost:
                self.editor.root.deferral = None
            transaction.__exit__(error_type, None, None)


cdef class Editor(Deferral):
    def __cinit__(self, ScopedGraph root not None):
        self.root, self.credit, self.unfinished = root, FIRST_CREDIT, []
        self.bodies, self.reshaped, self.names, self.displaced = {}, set(), {}, []
        self.recent, self.strays, self.repointed, self.first_imported = {}, [], set(), root.ir.nodes.count

    def unsettle(self):
        self.is_settled, self.last_body = False, None

    def lets_enter_calls(self, ScopedGraph body):
        self.last_body = body
        if self.settle(body):
            return True
        self.unfinished.append(body)
        return False

    def finish(self):
        """Ends a rewrite, whose rules may have changed a function in any way."""
        for view in self.bodies.values():
            outdate_callers(view)
        self.commit()

    cdef int note_change(self, ScopedGraph graph) except -1:
        self.credit += CREDIT_PER_CHANGE
        self.has_just_failed = self.is_settled = False
        if graph is not self.root:
            function = (<Body>graph.ir).function
            self.bodies[function] = self.recent[function] = graph
            self.last_body = graph if graph is self.last_body else None
        return 0

    cdef int update(self, ScopedGraph graph) except -1:
        return update(self, graph)

    cdef bint settle(self, Workspace graph) except -1:
        cdef bint is_root = graph is self.root
        cdef bint is_due = self.bodies or has_changes(graph.ir) if is_root else has_changed_bodies(self)
        if self.is_busy or self.is_settled:
            return True
        if not is_due and (is_root or graph is self.last_body or not has_other_bodies(self, graph)):
            return note_settled(self, graph)
        if self.has_just_failed or self.credit <= 0:
            return False
        self.is_busy = True
        try:
            with Transaction(self.root):
                update_all(self) if is_root else update_one_body(self, <ScopedGraph>graph)
        except ValueError:
            self.credit -= graph.ir.changed.count + graph.updater.reached.count
            self.has_just_failed = True
            return False
        finally:
            self.is_busy = False
        return note_settled(self, graph)

    cdef int commit(self) except -1:
        if self.is_busy:
            return 0
        self.is_busy = True
        try:
            with Transaction(self.root):
                return_names(self)
                update_all(self)
                require_whole_loops(self)
                if self.names:
                    following.follow_changes(self.root, self.names)
                if self.repointed:
                    following.describe_entries(self.root, self.repointed)
        except ValueError as error:
            raise restated(error, "Cannot make the edit") from error.__cause__
        finally:
            self.is_busy = False
        return 0


cdef bint note_settled(Editor editor, Workspace graph) except -1:
    """Gives True. Until an edit may alter a shape, nothing needs a check before the end of the block."""
    if graph is editor.root:
        editor.is_settled = True
        graph.module.journal.on_rollback(editor.unsettle)
    return True


cdef inline bint has_changes(IrGraph graph) noexcept:
    return graph.changed.count > 0 or graph.former_names is not None


cdef bint has_changed_bodies(Editor editor) except -1:
    for body in editor.recent.values():
        if has_changes((<Workspace>body).ir):
            return True
    return False


cdef bint has_other_bodies(Editor editor, Workspace body) except -1:
    return len(editor.bodies) > ((<Body>body.ir).function in editor.bodies)


cdef int update_one_body(Editor editor, ScopedGraph body) except -1:
    """Brings one function up to date with those that it runs. Their other callers wait for the graph."""
    update_bodies(editor, editor.recent)
    if body is editor.last_body or not body._is_current or not body.ir.is_checked:
        return 0
    if has_other_bodies(editor, body):
        changed = callees_leading_to(body.module, body.ir, partial(is_altered, editor))
        if changed:
            with Transaction(body):
                editor.note_change(body)
                mark_callers(body.ir, changed, editor.reshaped)
                update(editor, body)
    editor.last_body = body
    return body.module.journal.on_rollback(editor.unsettle)


cdef int update_bodies(Editor editor, dict bodies) except -1:
    """Inference enters the functions that a body calls, so all are checked before any is inferred."""
    cdef ScopedGraph body
    cdef Rows[int32_t] checked
    views = [view for view in bodies.values() if view._is_current]
    for body in views if len(views) > 1 else ():
        checked.count = 0
        check(editor, body, &checked)
        for node in checked:
            body.ir.change(node)
    for body in views:
        update(editor, body)
    recent, editor.recent, unfinished, editor.unfinished = editor.recent, {}, editor.unfinished, []

    def undo():
        editor.recent.update(recent)
        editor.unfinished += unfinished

    editor.root.module.journal.on_rollback(undo)
    for view in unfinished:
        if view._is_current:
            view._infer_traced()
    return 0


cdef int update_all(Editor editor) except -1:
    bodies = editor.bodies
    if bodies:
        update_bodies(editor, bodies)
        changed = {function for function in bodies if is_altered(editor, function)}
        if changed:
            update_callers(editor, changed)
        editor.bodies = {}
        editor.root.module.journal.on_rollback(restorer(editor, bodies))
    return update(editor, editor.root)


cdef object restorer(Editor editor, dict bodies):
    return lambda: editor.bodies.update(bodies)


cdef int update_callers(Editor editor, set changed) except -1:
    """Stores the changed functions, and infers again each node that leads to one."""
    cdef ScopedGraph body
    module = editor.root.module
    if editor.root._calls is None:
        editor.root._calls = CallIndex(module)
    cdef CallIndex calls = editor.root._calls
    for function in calls.callees_first(changed):
        if module.body_of(function).is_checked:
            body = editor.root.functions[text_of(module.body_of(function).name)]
            with Transaction(body):
                mark_callers(body.ir, changed, editor.reshaped)
                update(editor, body)
                store(module, <Body>body.ir)
                note_callers_inferred(body)
        changed.add(function)
    calls.mark_nodes(changed, editor.reshaped)
    module.journal.on_rollback(partial(editor.reshaped.update, set(editor.reshaped)))
    editor.reshaped.clear()  # All their callers know of it now.
    update(editor, editor.root)
    calls.keep_nodes()
    return 0


cdef bint concerns_callers(ScopedGraph body) except -1:
    """A call's shape rule goes over the whole body, so an edit that no rule can see leaves calls alone."""
    return body._rows_known_to_callers != body.ir.nodes.count


def is_altered(Editor editor, function):
    view = editor.bodies.get(function)
    return view is not None and view._is_current and concerns_callers(view)


cdef int note_callers_inferred(ScopedGraph body) except -1:
    body._rows_known_to_callers = body.ir.nodes.count
    return body.module.journal.on_rollback(lambda: outdate_callers(body))


cdef int outdate_callers(ScopedGraph body) except -1:
    body._rows_known_to_callers = None
    return 0


cdef int store(Module module, Body body) except -1:
    """A control output whose node has gone is taken out of the function's header."""
    lost, header = [], None
    for node in range(body.nodes.count):
        if body.nodes[node].flags & BUILT and body.has_trait(node, PLACEHOLDER) and body.is_operation(node):
            place = f"{describe_node(body, node)} of function {text_of(body.name)!r}"
            raise ValueError(f"nothing can feed {place}")
    for result in body.returns:
        if body.nodes[result].num_inputs == 0 and not body.is_removed(result):
            lost.append(body.node_name(result))
            body.remove(result)
    if lost:
        from graphcore.model.function_headers import frozen_header

        header = frozen_header(module.header(body.function), text_of(body.name), {}, {}, lost)
    return module.store(body, header)


cdef int update(Editor editor, ScopedGraph graph) except -1:
    cdef Rows[int32_t] checked
    cdef RecordsShapes stops_at = records_shapes
    cdef bint is_done
    while has_changes(graph.ir):
        with Transaction(graph):
            checked.count, first_change = 0, graph.updater.changes.count
            check(editor, graph, &checked)
            try:
                is_done = graph.updater.update(&checked, stops_at)
            except ValueError as error:
                raise placed(graph, error) from error.__cause__
            note_inference(editor, graph)
            if outdate_loop_variables(graph.updater, first_change):
                stops_at = records_shapes
            if not is_done:
                forget_outdated_shapes(editor, graph)
                stops_at = NULL
    return 0


cdef object placed(ScopedGraph graph, error):
    return error if graph.owner is None else restated(error, f"in function {graph.name!r}")


cdef int check(Editor editor, ScopedGraph graph, Rows[int32_t]* checked) except -1:
    ir = graph.ir
    cdef bint has_names = graph.owner is None and following.names_nodes(graph)
    if ir.ranks.count == 0 and not is_large_change(ir):
        update_ranks(ir)
    forget_taken_names(graph)
    ir.journal.on_rollback(partial(forget_taken_names, graph))  # An import may index the changed names.
    try:
        for node in ir.changed:
            flags = ir.nodes[node].flags if node < ir.nodes.count else 0
            if flags & CHANGED and ir.is_removed(node):
                require_unread(ir, node)
            elif flags & REDEFINED and ir.has_trait(node, CONSTANT):
                require_own_dtype(ir, node)
            if has_names and flags & CHANGED and (flags & REDEFINED or ir.is_removed(node)):
                note_outputs(editor, ir.node_name(node), ir.nodes[node].num_outputs)
        check_changes(ir, checked)
    except ValueError as error:
        raise placed(graph, error) from error.__cause__
    return 0 if graph.owner is None else (<Body>ir).index_interface()


def forget_taken_names(Workspace graph):
    if graph.name_index.covered:
        graph.name_index = NameIndex(graph.ir)


cdef int require_unread(IrGraph graph, int32_t node) except -1:
    edge = graph.first_use(node)
    while edge != ABSENT:
        reader = graph.uses[edge].reader
        removed = f"node {graph.node_name(node)!r} is removed"
        if graph.edges[edge].port != CONTROL:
            raise ValueError(f"{removed}, but {describe_node(graph, reader)} still reads it")
        if not graph.nodes[reader].flags & RETURN:
            advice = "`bypass` passes control edges on"
            raise ValueError(f"{removed}, but {describe_node(graph, reader)} still waits for it; {advice}")
        edge = graph.uses[edge].next
    return 0


cdef int require_own_dtype(IrGraph graph, int32_t node) except -1:
    value, declared = given_attr(graph, node, "value", TENSOR_KIND), number_attr(graph, node, "dtype")
    held = declared if value == NULL else <int32_t>number_field(value.spans[0], TENSOR_DTYPE)
    if held != declared:
        raise ValueError(
            f"{describe_node(graph, node)}: its dtype is {dtype_name(declared)}, but its value is "
            f"{dtype_name(held)}"
        )
    return 0


cdef int require_whole_loops(Editor editor) except -1:
    for graph in {op.graph for op, _ in editor.strays}:
        (<Workspace>graph).frames = None
    for op, before in editor.strays:
        fault = None if op._is_removed else loop_fault(frames_of(op.graph), op._id - 1, before)
        if fault is not None:
            raise placed(op.graph, ValueError(fault))
    return 0


cdef int note_outputs(Editor editor, str name, int32_t count) except -1:
    editor.names[name] = max(count, editor.names.get(name, 0))
    return 0


cdef int note_inference(Editor editor, ScopedGraph graph) except -1:
    if graph.owner is not None and graph.updater.reached.count:
        outdate_callers(graph)
    if graph.owner is not None and graph.updater.outdates_results:
        note_reshaped(editor, (<Body>graph.ir).function)
    if graph.owner is None and graph.updater.altered.count and following.names_nodes(graph):
        for node in graph.updater.altered:
            note_outputs(editor, graph.ir.node_name(node), graph.ir.nodes[node].num_outputs)
    return 0


cdef int note_reshaped(Editor editor, function) except -1:
    if function not in editor.reshaped:
        editor.reshaped.add(function)
        editor.root.module.journal.on_rollback(partial(editor.reshaped.discard, function))
    return 0


cdef int forget_outdated_shapes(Editor editor, ScopedGraph graph) except -1:
    """Other shapes reach a function or a TensorArray, so those that were recorded inside it go too."""
    from graphcore.model.function_headers import header_without_shapes

    outdated = NodeSet(graph.ir)
    for node in graph.ir.changed:
        if graph.ir.nodes[node].flags & OUTDATED:
            outdated.add(node)
    for function in forget_downstream(graph.module, outdated, header_without_shapes, []):
        view = editor.root.functions._shown(text_of(graph.module.body_of(function).name))
        if view is not None:
            view._infer_traced()
        if function in editor.recent:  # Storing it may have cleared the marks of edits not yet inferred.
            outdate_callers(editor.recent[function])
            note_reshaped(editor, function)
    return 0


cdef int return_names(Editor editor) except -1:
    """Within a block a node may take a name before its holder has given it up."""
    cdef Operation op
    for op, stopgap, name in editor.displaced:
        if op.index == ABSENT or op.graph.ir.node_name(op.index) != stopgap:
            continue
        if op.graph.ir.is_removed(op.index):
            count = op.graph.ir.nodes[op.index].num_outputs
            following.follow_rename(op.graph, stopgap, name, count)
            note_outputs(editor, name, count)
        elif op.graph.ir.find(text_span(name)) == ABSENT:
            rename_node(<ScopedGraph>op.graph, op.index, name)
        else:
            raise ValueError(f"two nodes are named {name!r}")
    return 0


cdef int rename_node(ScopedGraph graph, int32_t node, str name) except -1:
    ir, old, kept = graph.ir, graph.ir.node_name(node), text_span(name)
    old_key = resource_key(ir, node) if holds_state(ir.op(node)) else None
    ir.attrs.arena.keep(&kept)
    ir.rename(node, kept)
    graph.note_name(old, False)
    graph.note_name(name, True)
    cdef Editor editor = graph.deferral
    count = ir.nodes[node].num_outputs
    if editor is not None and old in editor.names:
        count = max(count, editor.names[old])
        note_outputs(editor, name, count)
    following.follow_rename(graph, old, name, count)
    if old_key is not None:
        following.follow_state(graph, old_key, resource_key(ir, node), False)
    return 0

"""The driver as the optimiser uses it, and what its rules may ask and build."""

from graphcore._core.base.limits cimport MAX_GROWN_CONSTANT, MAX_ROUNDS
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, bytes_of, bytes_span, literal, text_of, text_span
from graphcore._core.building.attrs cimport encode_attr
from graphcore._core.dims.dim cimport Dim
from graphcore._core.editing.constants cimport set_array
from graphcore._core.editing.driver cimport Rule
from graphcore._core.editing.matching cimport Matcher
from graphcore._core.editing.rewiring cimport add_control, remove_control, rewire
from graphcore._core.ir.attrs cimport find_attr, set_dtype, set_value
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.checking cimport set_signature, signature_of
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.rows cimport control_edge, data_edge, same_edge
from graphcore._core.ir.walks cimport ALL_EDGES, NodeSet, ends_of
from graphcore._core.ops.definition cimport REGISTERED
from graphcore._core.ops.dtypes cimport element_size
from graphcore._core.ops.tensor_values cimport element_count
from graphcore._core.ops.traits cimport (
    CASE, CONSTANT, DEFAULTED, ENTER, IDENTITY, IF_ELSE, PLACEHOLDER, RUNS_FUNCTIONS, SWITCH, VARIABLE_READ,
    WHILE,
)
from graphcore._core.optimizer.dependencies cimport has_effect, is_anchor
from graphcore._core.passes.functions cimport list_callees
from graphcore._core.tensors.arrays cimport numpy, numpy_dtype
from graphcore._core.tensors.reading cimport read_tensor
from graphcore._core.views.dtype cimport DType, as_dtype, dtype_of
from graphcore._core.views.elements cimport Operation, Tensor, ViewCache, row_of
from graphcore._core.views.pooled_shapes cimport pooled_shape, tensor_shape
from graphcore._core.views.tensor_shape cimport shape_of
from graphcore._core.wire.attrs cimport COLOCATION_KEY, HINTS_KEY, LONGEST_SHARED_ENTRY, NO_KIND, VALUE_KEY
from graphcore._core.wire.fields cimport DT_REF
from graphcore._core.wire.scan cimport CONTROL

from graphcore._core.base.limits import MAX_EVALUATED_RANK
from graphcore._core.tensors.constants import read_constant


cdef enum:
    MOST_READERS = 64  # If each of many readers listed all the others, that would take quadratic time.


def ends_of_graph(ViewCache graph not None):
    """Lists the operations that nothing needs."""
    with graph.lock:
        ends = ends_of(graph.ir)
        return [graph.operation(ends.members[i]) for i in range(ends.members.count)]


cdef class Rewrite(Rule):
    """A rule in Python. Its function takes a Match and the Optimizer."""

    cdef bint apply(self, Rewriter rewriter, Matcher matcher) except -1:
        optimizer, root = <Optimizer>rewriter, matcher.root
        optimizer.has_replaced = False
        optimizer.scope_new_nodes(root.node)
        allowed = optimizer.budget.bytes
        given = self.build(matcher.last_match(), optimizer)
        if optimizer.take(root.node, root.port, given, &matcher.nodes) or optimizer.has_replaced:
            return True
        optimizer.budget.bytes = allowed  # A rule that declines has grown no constant.
        return False


cdef class Optimizer(Rewriter):
    def __init__(self, graph, editor, budget, kept=(), fed=(), list arguments=None):
        Rewriter.__init__(self, graph, editor, kept, fed)
        self.budget, self.arguments, self.revisits = budget, arguments, True
        self.blocks, self.small_arrays, self.unused_attrs = {}, {}, []
        protect_written_references(self)
        self.dependencies = Dependencies(self.ir, self.fed)

    def run(self, list rules not None, bint to_the_end=True):
        """Applies the rules once, or until they find nothing more."""
        for _ in range(MAX_ROUNDS if to_the_end else 1):
            start_sweep(self)
            has_changed = self.sweep(rules)
            if self.ir.changed.count:
                self.editor.note_change(self.graph)
                self.editor.update(self.graph)
            if not has_changed:
                break

    def shape(self, Tensor tensor not None):
        """Gives sizes that compare equal only if they surely are, or None. A new tensor has none yet."""
        return self.sizes.shape(tensor.checked())

    def value(self, Tensor tensor not None):
        """Lists the elements of a few sizes in the same way, or gives None."""
        found = self.sizes.value(tensor.checked())
        return None if found == NULL else [self.sizes.size(<Dim>found.items[i]) for i in range(found.count)]

    def origin(self, size):
        """Gives the input and the axis whose open size this is, or None."""
        found = self.sizes.origins.get(size)
        if found is None or self.ir.is_removed(self.ir.outputs[<int32_t>found[0]].node):
            return None
        return self.graph.tensor(found[0]), found[1]

    def is_in_loop(self, Operation op not None):
        return self.dependencies.rows[op._id - 1].loops > 0

    def producer(self, Tensor tensor not None):
        """Gives None if a rule must not look at what computes the tensor, as where it may be fed."""
        node = self.ir.outputs[tensor.checked()].node
        return self.graph.operation(node) if self.is_plain(node) else None

    def readers(self, Tensor tensor not None):
        """Lists the nodes that read a tensor.

        Gives None if they are many, if a rule must leave one of them alone, or if anything else needs the
        tensor's node.
        """
        found, node = [], self.ir.outputs[tensor.checked()].node
        use = self.ir.first_use(node)
        while use != ABSENT:
            reader = self.ir.uses[use].reader
            if len(found) == MOST_READERS:
                return None
            if self.ir.edges[use].port != self.ir.port(tensor.index) or not self.is_plain(reader):
                return None
            found.append(self.graph.operation(reader))
            use = self.ir.uses[use].next
        return None if node in self.kept else found

    def sole_reader(self, Tensor tensor not None):
        """Gives the one node that needs the tensor's node, or None."""
        readers = self.count_uses(self.ir.outputs[tensor.checked()].node, 2) == 1 and self.readers(tensor)
        return readers[0] if readers else None

    def is_read_once(self, Tensor tensor not None):
        """Tells whether the tensor's node goes when its one reader does."""
        node = self.ir.outputs[tensor.checked()].node
        return self.count_uses(node, 2) == 1 and node not in self.kept

    def outputs_in_use(self, Operation op not None):
        """Counts a node's outputs up to the last that is read or must stay. The first always counts."""
        cdef int32_t last = self.kept.get(op._id - 1, 0), use = self.ir.first_use(op.index)
        while use != ABSENT:
            last, use = max(last, self.ir.edges[use].port), self.ir.uses[use].next
        return last + 1

    def constant_of(self, Tensor tensor not None):
        """Gives the array that a tensor always holds, or None. It lasts while the rule runs."""
        node = constant_behind(self, tensor, NULL)
        if node == ABSENT:
            return None
        key = value_attr(self.ir, node), self.ir.outputs[self.ir.nodes[node].first_output].dtype
        array = self.small_arrays.get(key)
        if array is None:
            array = read_array(self, node)
            if array is not None and max(array.nbytes, stored_size(self.ir, node)) <= LONGEST_SHARED_ENTRY:
                self.small_arrays[key] = array
        return array

    def freed_bytes(self, Tensor tensor not None):
        """Counts the bytes of constants that go when the tensor's one reader does."""
        cdef bint is_shared = False
        node = constant_behind(self, tensor, &is_shared)
        return 0 if node == ABSENT or is_shared else stored_size(self.ir, node)

    def may_copy(self, Tensor tensor not None):
        """Tells whether a changed copy of a constant may stand in for it at one reader."""
        cdef bint is_shared = False
        node = constant_behind(self, tensor, &is_shared)
        size = stored_size(self.ir, node)
        return not is_shared or (full_size(self, node) <= MAX_GROWN_CONSTANT and self.may_grow(size))

    cpdef bint may_grow(self, int64_t more) except -1:
        if more > self.budget.bytes:
            return False
        self.budget.bytes -= max(more, 0)
        return True

    def constant(self, array, dtype=None, str name not None="Const"):
        """Adds a constant with all its bytes. The array may be a list if the dtype is given."""
        dtype = as_dtype(array.dtype if dtype is None else dtype).base_dtype
        return add_constant(self, name, dtype, numpy().asarray(array, numpy_dtype(dtype)), None)

    def product(self, array, factors, str name not None):
        """Adds a constant with the array times factors that broadcast to it, and makes no other copy."""
        return add_constant(self, name, as_dtype(array.dtype), array, factors)

    def copy(self, Operation op not None, inputs, **attrs):
        """Adds a node like another, with these data inputs and some other attrs. Gives its first output."""
        cdef Tensor tensor
        ir, definition = self.ir, row_of(op).signature.op
        node = ir.add_copy(new_name(self, op.type), ir, op.index)
        ir.set_attr(node, HINTS_KEY, ABSENT)
        ir.set_attr(node, COLOCATION_KEY, ABSENT)
        ir.edit(node).extras = ABSENT
        for i in range(definition.num_attrs if attrs else 0):
            key = bytes_of(definition.attrs[i].name)
            if key.decode() in attrs:
                encoded = encode_attr(ir.attrs, &definition.attrs[i], attrs[key.decode()])
                set_value(ir, node, key, bytes_span(encoded))
        for tensor in inputs:
            ir.add_input(node, data_edge(ir.outputs[tensor.checked()].node, ir.port(tensor.index)))
        return self.graph.tensor(sign(self, node))

    def put(self, Operation op not None, build):
        """Replaces any node by what `build()` gives. A rule returns what replaces its own root instead."""
        cdef Rows[int32_t] matched
        self.scope_new_nodes(op._id - 1)
        self.has_replaced |= self.take(op.index, 0, build(), &matched)

    def annotate(self, Operation op not None, str name not None, bytes attr_value not None):
        """Sets an attr that leaves what a node computes as it is."""
        op._annotate(name, attr_value)
        self.has_replaced = True

    def calls(self):
        """Lists for each function the nodes' shapes for its arguments, or None where those are unknown."""
        cdef Rows[int32_t] callees
        ir, found = self.ir, {}
        for node in range(ir.nodes.count):
            callees.count = 0
            if ir.is_operation(node):
                list_callees(ir, node, &callees)
            shapes = argument_shapes(self, node) if callees.count else None
            for callee in callees:
                found.setdefault(text_of(ir.catalog.library.names.name(callee)), []).append(shapes)
        return found

    cdef bint is_plain(self, int32_t node) except -1:
        ir = self.ir
        if not ir.is_operation(node) or ir.op(node).origin != REGISTERED or ir.op(node).is_stateful:
            return False
        return not (self.fed.has(node) or is_anchor(ir, node) or ir.has_trait(node, PLACEHOLDER | DEFAULTED))

    cdef int redirect_all(self, int32_t old, int32_t new) except -1:
        ir = self.ir
        while ir.first_use(old) != ABSENT:
            use = ir.first_use(old)
            slot = Slot(ir.uses[use].reader, use - ir.nodes[ir.uses[use].reader].first_edge)
            if ir.edges[use].port == CONTROL:
                ir.set_input(slot.reader, slot.index, control_edge(new))
            else:
                self.redirect(slot, data_edge(new, ir.edges[use].port))
        return 0

    cdef int redirect(self, Slot slot, Edge new) except -1:
        cdef Rows[Slot] slots
        slots.push(slot)
        return rewire(self.graph, &slots, new, True)

    cdef int32_t count_uses(self, int32_t node, int32_t enough) except -1:
        cdef int32_t count = 0, use = self.ir.first_use(node)
        while use != ABSENT and count < enough:
            count, use = count + 1, self.ir.uses[use].next
        return count

    cdef int visit(self, int32_t node) except -1:
        if self.unused_attrs:
            free_unused_attrs(self)
        return self.dependencies.visit(node)

    cdef bint is_needed(self, int32_t node) except -1:
        """A function runs its side effects even if nothing waits for them."""
        if self.graph.owner is not None and has_effect(self.ir, node):
            return not self.ir.has_trait(node, VARIABLE_READ)
        return self.ir.has_trait(node, PLACEHOLDER | DEFAULTED) or self.fed.has(node) or node in self.kept

    cdef int remove(self, int32_t node) except -1:
        if self.blocks and self.ir.has_trait(node, CONSTANT) and value_attr(self.ir, node) in self.blocks:
            self.unused_attrs.append(value_attr(self.ir, node))
        return Rewriter.remove(self, node)

    cdef int prepare_new_nodes(self, int32_t node) except -1:
        """Within a loop, a node without inputs needs a control edge that puts it in the loop's frame."""
        ir, dependencies, past = self.ir, self.dependencies, self.ir.nodes.count
        for new in range(self.first_new, past):
            if ir.nodes[node].device and not ir.nodes[new].device:
                ir.edit(new).device = ir.nodes[node].device
            if dependencies.rows[node].loops and ir.nodes[new].num_inputs == 0:
                add_control(ir, new, dependencies.control_source(dependencies.anchor_of(ir.input(node, 0))))
            dependencies.visit(new)
        return 0

    cdef int keep_order(self, int32_t node, Rows[Edge]* old, Rows[int32_t]* matched) except -1:
        cdef Edge last = control_edge(ABSENT)
        for edge in old[0]:
            anchor = self.dependencies.anchor_of(edge)
            if not same_edge(anchor, last):
                self.dependencies.require(node, anchor)
            last = anchor
        return self.dependencies.visit(node)


cdef int protect_written_references(Optimizer o) except -1:
    """A tensor that is read from a ref variable shares its memory, so any order after it may matter."""
    ir, after = o.ir, NodeSet(o.ir)
    for node in range(ir.nodes.count):
        for i in range(ir.op(node).num_inputs if ir.is_operation(node) else 0):
            if ir.op(node).inputs[i].is_ref:
                after.add(node)
    for node in after.members:  # The loop also reaches the nodes that it adds, and so finds the variables.
        for edge in ir.data_inputs(node):
            if ir.outputs[ir.tensor(edge)].dtype > DT_REF:
                after.add(edge.node)
    after.spread_downstream(ALL_EDGES)
    for node in after.members:
        o.fed.add(node)
    return 0


cdef int start_sweep(Optimizer o) except -1:
    ir = o.ir
    o.twins = None
    for position in range(ordered(ir)):
        o.dependencies.visit(ir.node_at(position))
    if o.graph.owner is not None:
        drop_idle_control_outputs(o, <Body>ir)
    remove_unneeded(o)
    if ir.changed.count:
        o.editor.note_change(o.graph)
        o.editor.update(o.graph)
    if o.sizes is None or o.sizes_revision != ir.revision:
        o.sizes, o.sizes_revision = Sizes(o.graph, o.fed, o.arguments), ir.revision
    return 0


cdef int remove_unneeded(Optimizer o) except -1:
    """The nodes of a loop read one another, so they do not go one by one."""
    ir, needed = o.ir, NodeSet(o.ir)
    for node in range(ir.nodes.count):
        if not ir.is_removed(node) and (not ir.is_operation(node) or o.is_needed(node)):
            needed.add(node)
    needed.spread_upstream(ALL_EDGES)
    for node in range(ir.nodes.count):
        if ir.is_operation(node) and not needed.has(node):
            o.remove(node)
    return 0


cdef int drop_idle_control_outputs(Optimizer o, Body body) except -1:
    for result in body.returns:
        if body.nodes[result].num_inputs > body.nodes[result].num_data and not body.is_removed(result):
            if o.dependencies.anchor_of(body.input(result, 0)).node == ABSENT:
                remove_control(body, result, 0)
    return 0


cdef int free_unused_attrs(Optimizer o) except -1:
    """Weights that were folded twice would otherwise be held twice."""
    attrs = o.ir.attrs
    for id in o.unused_attrs:
        attr = &attrs.rows[<int32_t>id]
        attr.entry.size = attr.numbers.count = 0
        attr.kind = NO_KIND
        o.ir.catalog.owners[o.blocks.pop(id)] = None
    o.unused_attrs.clear()
    return 0


cdef Tensor add_constant(Optimizer o, str name, DType dtype, array, factors):
    ir, owners = o.ir, len(o.ir.catalog.owners)
    node = ir.add(new_name(o, name), ir.catalog.find_op(literal("Const")))
    set_dtype(ir, node, "dtype", dtype.as_datatype_enum)
    set_array(ir, node, array, dtype, factors)
    if len(ir.catalog.owners) > owners:
        o.blocks[value_attr(ir, node)] = owners
    tensor = sign(o, node)
    o.graph.refiner.facts[tensor].shape = pooled_shape(o.graph.refiner.context, shape_of(array.shape))
    return o.graph.tensor(tensor)


cdef Span new_name(Optimizer o, str name) except *:
    unique = o.graph.unique_name(name)
    kept = text_span(unique)
    o.ir.attrs.arena.keep(&kept)
    return kept


cdef int32_t sign(Optimizer o, int32_t node) except -1:
    """Gives a new node its outputs, and returns the first. Their shapes follow after the sweep."""
    set_signature(o.ir, node, signature_of(o.ir, node))
    o.graph.refiner.add_facts()
    return o.ir.nodes[node].first_output


cdef inline int32_t value_attr(IrGraph graph, int32_t node) noexcept:
    return find_attr(graph, node, VALUE_KEY)


cdef inline int64_t stored_size(IrGraph graph, int32_t node) noexcept:
    return graph.attrs.rows[value_attr(graph, node)].entry.size


cdef object full_size(Optimizer o, int32_t node):
    tensor = o.ir.nodes[node].first_output
    sizes = tensor_shape(o.graph.refiner.context, o.graph.refiner.facts[tensor].shape)._sizes
    if sizes is None or None in sizes:  # The node has only just become a constant.
        return 0
    return element_count(sizes) * max(element_size(o.ir.outputs[tensor].dtype), 1)


cdef object read_array(Optimizer o, int32_t node):
    """Gives None for a damaged constant, and for one that lists a few values for a vast shape."""
    id, dtype = value_attr(o.ir, node), dtype_of(o.ir.outputs[o.ir.nodes[node].first_output].dtype)
    if full_size(o, node) > max(stored_size(o.ir, node), MAX_GROWN_CONSTANT):
        return None
    try:
        if id in o.blocks:  # `read_constant` would copy what a rollback may still free.
            array = read_tensor(o.ir.attrs.rows[id].spans[0], dtype, o.ir.catalog.owners[o.blocks[id]], False)
        else:
            array = read_constant(o.graph.operation(node))
    except (TypeError, ValueError):
        return None
    return array if array.ndim <= MAX_EVALUATED_RANK else None


cdef int32_t constant_behind(Optimizer o, Tensor tensor, bint* is_shared) except -2:
    """Looks through the nodes that hand a value on, whenever they run."""
    ir = o.ir
    edge = data_edge(ir.outputs[tensor.checked()].node, ir.port(tensor.index))
    while not o.fed.has(edge.node):
        if is_shared != NULL:
            is_shared[0] |= o.count_uses(edge.node, 2) > 1 or edge.node in o.kept
        if ir.has_trait(edge.node, CONSTANT):
            return edge.node
        if not ir.has_trait(edge.node, IDENTITY | SWITCH | ENTER):
            break
        edge = ir.input(edge.node, edge.port if ir.has_trait(edge.node, IDENTITY) else 0)
    return ABSENT


cdef list argument_shapes(Optimizer o, int32_t node):
    """A loop's arguments have the shapes of its inputs at first, and then those of its outputs."""
    ir, row, shapes = o.ir, o.ir.nodes[node], []
    if not ir.has_trait(node, RUNS_FUNCTIONS):
        return None
    for index in range(ir.has_trait(node, IF_ELSE | CASE), row.num_data):
        shapes.append([o.sizes.shape(ir.input_tensor(node, index))])
        if ir.has_trait(node, WHILE):
            shapes[-1].append(o.sizes.shape(row.first_output + index))
    return shapes

"""Removes nodes that only hand a tensor on. Their readers keep waiting for all that they waited for.

One that names an output gives its name to the node before it. These stay: the Identity that marks a branch,
one that reads a ref variable, and one whose control edges a Merge or a function's result would have to take.
"""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.editing.driver cimport Rewriter, Rule
from graphcore._core.editing.matching cimport Matcher
from graphcore._core.editing.rewiring cimport Slot, remove_control
from graphcore._core.infer.updating cimport hint_of, knows_more
from graphcore._core.ir.rows cimport Edge, same_edge
from graphcore._core.ops.definition cimport REGISTERED
from graphcore._core.ops.traits cimport DEFAULTED, MERGE, PLACEHOLDER, RUNS_FUNCTIONS
from graphcore._core.optimizer.dependencies cimport is_pivot
from graphcore._core.optimizer.optimizer cimport Optimizer
from graphcore._core.wire.fields cimport DT_REF
from graphcore._core.wire.scan cimport CONTROL

from graphcore.patterns import op


cdef enum:
    MOST_HANDED_ON = 64  # A chain of Identity nodes would otherwise hand ever more control edges on.


cdef class Identities(Rule):
    def __init__(self):
        relays = op["Identity", "IdentityN", "PreventGradient", "Snapshot", "StopGradient"]
        super().__init__("identities", relays())

    cdef bint apply(self, Rewriter rewriter, Matcher matcher) except -1:
        o, node = <Optimizer>rewriter, matcher.root.node
        for edge in o.ir.data_inputs(node):
            if o.ir.outputs[o.ir.tensor(edge)].dtype > DT_REF:
                return False
        if node in o.kept:
            return move_name_to_producer(o, node)
        return may_bypass(o, node) and bypass(o, node)


cdef int32_t list_anchors(Optimizer o, int32_t node, Rows[Edge]* anchors) except -1:
    for edge in o.ir.inputs(node):
        anchor = o.dependencies.anchor_of(edge)
        is_repeat = anchors.count > 0 and same_edge(anchors.items[anchors.count - 1], anchor)
        if anchor.node != ABSENT and not is_repeat:
            anchors.push(anchor)
    return anchors.count


cdef bint may_bypass(Optimizer o, int32_t node) except -1:
    cdef Rows[Edge] anchors
    cdef int64_t uses = 0, count = list_anchors(o, node, &anchors)
    ir, use = o.ir, o.ir.first_use(node)
    while use != ABSENT:
        reader, port = ir.uses[use].reader, ir.edges[use].port
        if port == CONTROL and is_pivot(ir, node):
            return False
        if ir.has_trait(reader, MERGE) or not ir.is_operation(reader) or ir.is_op(reader, "ControlTrigger"):
            if port == CONTROL or count > (o.dependencies.anchor_of(ir.input(node, port)).node != ABSENT):
                return False
        uses, use = uses + 1, ir.uses[use].next
    # Else the control edges would multiply.
    return count <= MOST_HANDED_ON and uses * count <= 2 * (uses + count)


cdef bint bypass(Optimizer o, int32_t node) except -1:
    cdef Rows[Edge] anchors
    cdef Rows[int32_t] readers
    ir, use = o.ir, o.ir.first_use(node)
    list_anchors(o, node, &anchors)
    while use != ABSENT:
        readers.push(ir.uses[use].reader)
        use = ir.uses[use].next
    for port in range(ir.nodes[node].num_outputs):
        keep_hint(o, ir.nodes[node].first_output + port, ir.input_tensor(node, port))
    while ir.first_use(node) != ABSENT:
        use = ir.first_use(node)
        reader, port = ir.uses[use].reader, ir.edges[use].port
        if port == CONTROL:
            remove_control(ir, reader, use - ir.nodes[reader].first_edge)
        else:
            o.redirect(Slot(reader, use - ir.nodes[reader].first_edge), ir.input(node, port))
    for reader in readers:
        for anchor in anchors:
            if ir.is_operation(reader) and not ir.has_trait(reader, MERGE):
                o.dependencies.require(reader, anchor)
    o.release(node)
    return True


cdef int keep_hint(Optimizer o, int32_t tensor, int32_t source) except -1:
    """The shape that was recorded for a tensor also holds for its source. An input keeps its own."""
    hint, pool = hint_of(o.graph.updater, tensor), o.graph.refiner.context
    known, producer = o.graph.refiner.facts[source].shape, o.ir.outputs[source].node
    if hint == Shape.ERROR or not knows_more(pool, hint, known) or pool.conflict(hint, known):
        return 0
    if o.ir.has_trait(producer, PLACEHOLDER | DEFAULTED) or o.fed.has(producer):
        return 0
    if o.ir.is_operation(producer) and o.ir.op(producer).origin == REGISTERED:
        o.graph.set_hint(source, hint)
        o.ir.change(producer)
    return 0


cdef bint move_name_to_producer(Optimizer o, int32_t node) except -1:
    ir, row = o.ir, o.ir.nodes[node]
    if row.num_inputs != 1 or row.num_data != 1:
        return False
    producer = ir.source(node, 0)
    if not o.is_plain(producer) or producer in o.kept or ir.nodes[producer].num_outputs != 1:
        return False
    if ir.has_trait(producer, RUNS_FUNCTIONS):  # TensorFlow names the nodes that it inlines after the call.
        return False
    keep_hint(o, row.first_output, ir.nodes[producer].first_output)
    o.redirect_all(node, producer)
    o.kept[producer] = o.kept.pop(node)
    o.remove(node)
    ir.rename(producer, ir.names.name(node))
    o.worklist.push(producer)
    return True

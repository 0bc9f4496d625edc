"""The work of graph_util: keeping what some nodes need, and splicing out those that only training needs."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport literal, starts_with, text_of, text_span
from graphcore._core.passes.draft cimport CHANGED, MISSING, Draft, control_wire, tensor_wire
from graphcore._core.passes.flow cimport is_enter, is_switch
from graphcore._core.passes.reach cimport ALL_EDGES, COLOCATION, Readers, needed_by
from graphcore._core.passes.rewiring cimport Redirects


def keep_needed(Draft draft not None, names):
    needed = needed_by(draft, names, ALL_EDGES | COLOCATION)
    require_no_missing(needed)
    for i in range(needed.members.count):
        node = needed.members[i]
        groups = draft.colocation(node)
        for j in range(groups.numbers.count if groups != NULL else 0):
            if starts_with(groups.spans[j], "loc:@") and draft.group_node(groups.spans[j]) == ABSENT:
                raise KeyError(
                    f"Node {draft.name_of(node)!r} is colocated with {text_of(groups.spans[j])!r}, "
                    "which is not in the graph."
                )
    needed.drop_others()


cdef int require_no_missing(NodeSet nodes) except -1:
    for i in range(nodes.members.count):
        node = nodes.members[i]
        if nodes.draft.nodes[node].flags & MISSING:
            readers = Readers(nodes.draft)
            reader = readers.readings[readers.starts[node]].node
            raise KeyError(
                f"Node {nodes.draft.name_of(reader)!r} reads {nodes.draft.name_of(node)!r}, "
                "which is not in the graph."
            )
    return 0


def remove_training_nodes(Draft draft not None, protected_names):
    protected = NodeSet(draft)
    for name in protected_names:
        node = draft.find(text_span(name))
        if node != ABSENT:
            protected.add(node)
    remove_checks(draft, protected)
    splice_identities(draft, protected)


cdef int splice_out(Redirects redirects, int32_t node) except -1 nogil:
    redirects.draft.drop(node)
    redirects.add(control_wire(node), control_wire(ABSENT))
    return redirects.add(tensor_wire(node, 0), redirects.draft.input(node, 0))


cdef int remove_checks(Draft draft, NodeSet protected) except -1:
    """A check that carries an order, or a place in a branch or loop, stays as an Identity."""
    checks = NodeSet(draft)
    for node in range(draft.nodes.count):
        if draft.is_op(node, "CheckNumerics") and draft.nodes[node].num_data and not protected.has(node):
            checks.add(node)
    if checks.members.count == 0:
        return 0
    readers, redirects = Readers(draft), Redirects(draft)
    carriers = ordering_checks(checks, readers)
    for i in range(checks.members.count):
        node = checks.members[i]
        if carriers.has(node) and readers.starts[node] < readers.starts[node + 1]:
            draft.nodes[node].op = literal("Identity")
            draft.nodes[node].flags |= CHANGED
            draft.remove_attr(node, "message")
        else:
            splice_out(redirects, node)
    return redirects.apply()


cdef NodeSet ordering_checks(NodeSet checks, Readers readers):
    draft = checks.draft
    carriers, conditional = NodeSet(draft), NodeSet(draft)
    for i in range(checks.members.count):
        node = checks.members[i]
        for j in range(draft.nodes[node].num_data, draft.nodes[node].num_inputs):
            if not checks.has(draft.input(node, j).node):
                carriers.add(node)
    while carriers.spread < carriers.members.count:
        node = carriers.members[carriers.spread]
        carriers.spread += 1
        for at in range(readers.starts[node], readers.starts[node + 1]):
            if checks.has(readers.readings[at].node) and readers.readings[at].index > 0:
                carriers.add(readers.readings[at].node)
    for node in range(draft.nodes.count):
        if is_switch(draft, node) or is_enter(draft, node):
            conditional.add(node)
    conditional.spread_downstream(readers, ALL_EDGES)
    for i in range(checks.members.count):
        node = checks.members[i]
        for at in range(readers.starts[node], readers.starts[node + 1]):
            if conditional.has(node) and draft.nodes[readers.readings[at].node].num_data == 0:
                carriers.add(node)
    return carriers


cdef int splice_identities(Draft draft, NodeSet kept) except -1:
    """Not those with a control edge at either end, nor those that a node is colocated with."""
    redirects = Redirects(draft)
    with nogil:
        for node in range(draft.nodes.count):
            if not draft.is_written(node):
                continue
            for i in range(draft.nodes[node].num_data, draft.nodes[node].num_inputs):
                kept.add(draft.input(node, i).node)
            groups = draft.colocation(node)
            for i in range(groups.numbers.count if groups != NULL else 0):
                other = draft.group_node(groups.spans[i])
                if other != ABSENT:
                    kept.add(other)
        for node in range(draft.nodes.count):
            row = &draft.nodes[node]
            if row.num_inputs == row.num_data == 1 and not kept.has(node):
                if draft.is_op(node, "Identity") or draft.is_op(node, "StopGradient"):
                    draft.drop(node)
                    redirects.add(tensor_wire(node, 0), draft.input(node, 0))
        redirects.apply()
    return 0

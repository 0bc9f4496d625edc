"""Keeps the part of a graph between new placeholders and chosen outputs."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport bytes_of
from graphcore._core.infer.refiner cimport MAX_CALL_DEPTH
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.passes.conditions cimport Place
from graphcore._core.passes.draft cimport Draft, Wire, control_wire, tensor_wire
from graphcore._core.passes.effects cimport touches_state
from graphcore._core.passes.feeds cimport Feeds, loop_name
from graphcore._core.passes.flow cimport is_enter, is_merge, is_placeholder
from graphcore._core.passes.functions cimport list_callees, open_function
from graphcore._core.passes.instances cimport Instances
from graphcore._core.passes.reach cimport ALL_EDGES, DATA_EDGES, NodeSet, Readers, ends_of, needed_by
from graphcore._core.passes.retyping cimport add_identity, number_attr
from graphcore._core.passes.rewiring cimport Redirects

from graphcore._core.passes.effects import RANDOM_OPS

# They count as stateful, but leave nothing behind that an output could depend on.
OBSERVERS = {*RANDOM_OPS, *b"Assert CheckNumerics Print PrintV2 ReadVariableOp ResourceGather".split()}


def cut(Instances instances not None, list stand_ins, list output_names, served=()):
    """An output is "a:0" or "^a". None keeps every end of the graph, and the tensors `served`.

    Gives the tensors that were renamed.
    """
    cdef Rows[Wire] outputs
    draft = instances.graph
    if output_names is None:
        ends = ends_of(draft)
        for i in range(ends.members.count):
            outputs.push(control_wire(ends.members[i]))
        for name in served:
            outputs.push(draft.wire_named(name))
    for name in output_names or ():
        outputs.push(draft.wire_named(name))
    cut_off = needed_by(draft, [stand_in[0].rpartition(":")[0] for stand_in in stand_ins], DATA_EDGES)
    feeds = Feeds(draft, stand_ins)
    for i in range(feeds.rows.count):
        require_outside_loops(draft, feeds.names[i], feeds.rows[i].place)
    for i, name in enumerate(output_names or ()):
        require_outside_loops(draft, name.removeprefix("^"), feeds.conditions.of_wire(outputs[i]))
    for i in range(outputs.count):
        feeds.redirects.follow(&outputs[i])
    keep_in_branches(feeds, upstream(draft, &outputs, ALL_EDGES))
    drop_old_checks(instances, feeds, cut_off, upstream(draft, &outputs, DATA_EDGES))
    upstream(draft, &outputs, ALL_EDGES).drop_others()
    return feeds.finish()


def needed_among(Draft draft not None, outputs, candidates):
    """Both are names of nodes."""
    needed = needed_by(draft, outputs, ALL_EDGES)
    return [name for name in candidates if needed.has(draft.node_named(name))]


cdef int require_outside_loops(Draft draft, str name, Place place) except -1:
    if place.loop != ABSENT:
        raise ValueError(
            f"Cannot cut at {name!r}: it is inside the loop {loop_name(draft, place)!r}, where it has a "
            "value for each iteration. Cut before the loop's Enter nodes, or at or after its Exit nodes."
        )
    return 0


cdef NodeSet upstream(Draft draft, Rows[Wire]* outputs, int follows):
    needed = NodeSet(draft)
    for i in range(outputs.count):
        needed.add(outputs.items[i].node)
    needed.spread_upstream(follows)
    return needed


cdef int keep_in_branches(Feeds feeds, NodeSet needed) except -1:
    """A placeholder always has a value, so a Merge would take it even when its branch is not taken."""
    cdef bint reaches_merge = False
    draft = feeds.draft
    after = NodeSet(draft)
    for i in range(feeds.rows.count):
        if feeds.rows[i].place.depth:
            after.add(feeds.rows[i].node)
    guarded = after.members.count
    if guarded:
        after.spread_downstream(Readers(draft), ALL_EDGES)
    for i in range(after.members.count):
        reaches_merge |= needed.has(after.members[i]) and is_merge(draft, after.members[i])
    if not reaches_merge:
        return 0
    redirects, guards = Redirects(draft), {}
    for i in range(feeds.rows.count):
        feed = feeds.rows[i]
        if feed.place.depth:
            source, dtype = tensor_wire(feed.node, 0), number_attr(draft, feed.node, "dtype")
            guard = add_identity(draft, feed.node, b"in_branch", source, dtype)
            redirects.add(source, tensor_wire(guard, 0))
            redirects.add(control_wire(feed.node), control_wire(guard))
            guards[i] = guard
    redirects.apply()
    for i, guard in guards.items():
        draft.set_input(guard, 0, tensor_wire(feeds.rows[i].node, 0))
        feeds.conditions.confine(guard, feeds.rows[i].place)
    return 0


cdef int drop_old_checks(Instances instances, Feeds feeds, NodeSet cut_off, NodeSet computed) except -1:
    """Drops control edges that would keep old inputs or weights alive only to read, check or print them."""
    draft = feeds.draft
    stranded, effects, redirects = NodeSet(draft), NodeSet(draft), Redirects(draft)
    for i in range(cut_off.members.count):
        if is_placeholder(draft, cut_off.members[i]) and not computed.has(cut_off.members[i]):
            stranded.add(cut_off.members[i])
    if cut_off.members.count == 0:
        return 0
    readers, verdicts = Readers(draft), {}
    stranded.spread_downstream(readers, DATA_EDGES)
    for i in range(cut_off.members.count):
        if not computed.has(cut_off.members[i]):
            stranded.add(cut_off.members[i])
    for node in range(draft.nodes.count):
        if draft.is_written(node) and not computed.has(node):
            if changes_state(instances, draft, node, verdicts, 0):
                effects.add(node)
    effects.spread_downstream(readers, ALL_EDGES)
    for i in range(stranded.members.count):
        node = stranded.members[i]
        if node < feeds.conditions.places.count and not effects.has(node):
            if feeds.conditions.places[node].depth == 0:
                redirects.add(control_wire(node), control_wire(ABSENT))
            elif relays_into_loop(draft, node) and not stranded.has(draft.input(node, 1).node):
                redirects.add(control_wire(node), draft.input(node, 1))
    return redirects.apply()


cdef bint relays_into_loop(Draft draft, int32_t node) noexcept:
    """Nodes in a loop wait for one outside through an Identity of its Enter, which the loop's pivot gates."""
    if not draft.is_op(node, "Identity") or draft.nodes[node].num_inputs != 2:
        return False
    entry = draft.input(node, 0).node
    return is_enter(draft, entry) and number_attr(draft, entry, "is_constant") != 0


cdef bint changes_state(Instances instances, Draft draft, int32_t node, dict verdicts, int depth) except -1:
    """`verdicts` has the answer for each function that has been met."""
    cdef Rows[int32_t] callees
    op = instances.op(draft, node)
    if not touches_state(op) or bytes_of(op.name) in OBSERVERS:
        return False
    list_callees(draft, node, &callees)
    if callees.count == 0 or op.origin == OPAQUE or depth == MAX_CALL_DEPTH:
        return True
    for i in range(callees.count):
        if callees[i] not in verdicts:
            verdicts[callees[i]] = True  # in case it is recursive
            body, changes = open_function(instances.graph, callees[i]), False
            for inner in range(body.nodes.count):
                if body.is_written(inner) and changes_state(instances, body, inner, verdicts, depth + 1):
                    changes = True
                    break
            verdicts[callees[i]] = changes
        if verdicts[callees[i]]:
            return True
    return False

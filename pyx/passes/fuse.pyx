"""Replaces a block of nodes by one."""

from libc.stdint cimport int32_t

from graphcore._core.passes.draft cimport Draft, control_wire, tensor_wire
from graphcore._core.passes.flow cimport is_placeholder
from graphcore._core.passes.prune cimport require_no_missing
from graphcore._core.passes.reach cimport ALL_EDGES, COLOCATION, NodeSet, needed_by
from graphcore._core.wire.scan cimport CONTROL


def fuse(Draft draft not None, list input_names, list output_names, str name, bytes node_def):
    """`node_def` is the new node, of this name, without inputs."""
    cdef int32_t node
    inputs, outputs = needed_by(draft, input_names, 0), needed_by(draft, output_names, 0)
    before = needed_by(draft, input_names, ALL_EDGES | COLOCATION)
    needed = needed_by(draft, output_names, ALL_EDGES)
    require_no_missing(before)
    block = NodeSet(draft)
    for i in range(needed.members.count):
        if not before.has(needed.members[i]) and not outputs.has(needed.members[i]):
            block.add(needed.members[i])
    require_no_missing(block)
    ports = {inputs.members[i]: set() for i in range(inputs.members.count)}
    note_reads(block, before, ports)
    check_outputs(outputs, before, len(output_names))
    note_reads(outputs, before, ports)
    require_no_outside_reader(block, outputs)
    if name in draft and not block.has(draft.node_named(name)):
        raise ValueError(f"op_name is {name!r}, which a node outside the block is named already.")

    sources = [draft.node_named(input_name) for input_name in input_names]
    for i in range(block.members.count):
        draft.drop(block.members[i])
    draft.put(node_def)
    fused = draft.node_named(name)
    for node in sources:
        for port in sorted(ports[node] - {CONTROL}) or ports[node] or [0]:
            draft.add_input(fused, control_wire(node) if port == CONTROL else tensor_wire(node, port))
    for i in range(outputs.members.count):
        draft.set_input(outputs.members[i], 0, tensor_wire(fused, i))
    arrange(before, fused, outputs)


cdef int note_reads(NodeSet readers, NodeSet before, dict ports) except -1:
    """Adds what they read of each input node. Anything else from outside the block is refused."""
    draft = readers.draft
    for i in range(readers.members.count):
        node = readers.members[i]
        if is_placeholder(draft, node):
            raise TypeError(f"The block needs placeholder {draft.name_of(node)!r}, which input_nodes lacks.")
        for j in range(draft.nodes[node].num_inputs):
            wire = draft.input(node, j)
            if not before.has(wire.node):
                continue
            if wire.node not in ports:
                raise TypeError(
                    f"Node {draft.name_of(node)!r} reads {draft.name_of(wire.node)!r}, which comes before "
                    "the block but is not in input_nodes."
                )
            ports[wire.node].add(wire.port)
    return 0


cdef int check_outputs(NodeSet outputs, NodeSet before, Py_ssize_t listed) except -1:
    draft = outputs.draft
    for i in range(outputs.members.count):
        node = outputs.members[i]
        if not draft.nodes[node].num_inputs == draft.nodes[node].num_data == 1:
            raise AssertionError(
                f"Output node {draft.name_of(node)!r} stays, to read the fused node, so it must have one "
                "data input and no other. Put an Identity after it, and name that."
            )
        if before.has(node):
            raise ValueError(f"Output node {draft.name_of(node)!r} is one of input_nodes, or feeds one.")
    if outputs.members.count < listed:
        raise ValueError("output_nodes names a node twice.")
    return 0


cdef int require_no_outside_reader(NodeSet block, NodeSet outputs) except -1:
    draft = block.draft
    for node in range(draft.nodes.count):
        if block.has(node) or outputs.has(node):
            continue
        for i in range(draft.nodes[node].num_inputs):
            source = draft.input(node, i).node
            if block.has(source):
                raise ValueError(
                    f"Node {draft.name_of(node)!r} is outside the block, but reads "
                    f"{draft.name_of(source)!r}, which is inside. Add {draft.name_of(source)!r} to "
                    "input_nodes, or have it read through one of output_nodes."
                )
    return 0


cdef int arrange(NodeSet before, int32_t fused, NodeSet outputs) except -1:
    draft = before.draft
    for node in range(draft.nodes.count):
        if before.has(node):
            draft.order.push(node)
    draft.order.push(fused)
    for i in range(outputs.members.count):
        draft.order.push(outputs.members[i])
    for node in range(draft.nodes.count):
        if not before.has(node) and not outputs.has(node) and node != fused:
            draft.order.push(node)
    return 0

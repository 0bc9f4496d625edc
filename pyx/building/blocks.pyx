"""What the open `with` blocks do to new nodes, whether built or imported."""

from functools import partial

from graphcore._core.base.span cimport spells, text_of
from graphcore._core.ir.attrs cimport set_bytes, set_list, text_attr
from graphcore._core.ir.colocation cimport mend_colocation
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ops.definition cimport Op
from graphcore._core.views.elements cimport Operation, row_of
from graphcore._core.views.scopes cimport Controls
from graphcore._core.wire.attrs cimport STRING_KIND


cpdef list control_inputs_for(ScopedGraph graph, list inputs):
    """Gives what a node must wait for, less what its inputs already make it wait for."""
    cdef Controls block
    cdef Operation op
    blocks, found = graph.scopes().controls, []
    if blocks:
        producers = {tensor.op._id - 1 for tensor in inputs}
        for block in blocks:
            if block.waiting.isdisjoint(producers):
                found += [op for op in block.ops if op.index not in producers]
    return found


cpdef int apply_blocks(ScopedGraph graph, int32_t first, bint imported) except -1:
    """Applies them to the nodes from `first` on, which have their control inputs and devices already."""
    cdef Controls block
    ir, scopes = graph.ir, graph.scopes()
    for block in scopes.controls:
        nodes = range(first, ir.nodes.count)
        graph.module.journal.on_rollback(partial(block.waiting.difference_update, nodes))
        block.waiting.update(nodes)
    if scopes.colocated:
        colocate(ir, first, scopes.colocated, imported)
    for node in range(first, ir.nodes.count if scopes.container else first):
        if takes_container(ir.op(node)) and not text_attr(ir, node, "container"):
            set_bytes(ir, node, "container", STRING_KIND, scopes.container.encode())
    for overrides in scopes.gradients:
        for node in range(first, ir.nodes.count):
            gradient = overrides.get(text_of(ir.op(node).name))
            if gradient is not None:
                set_bytes(ir, node, "_gradient_op_type", STRING_KIND, gradient.encode())
    return 0


cdef int colocate(IrGraph graph, int32_t first, tuple targets, bint imported) except -1:
    """Colocation with a node that has no device clears that of an imported node, but not of a built one."""
    if graph.former_names:  # An open edit has renamed nodes, and the groups must have their new names.
        mend_colocation(graph)
    groups = sorted({group for target in targets for group in target.colocation_groups()})
    devices = [0] + [row_of(target).device for target in targets if target.device]
    for node in range(first, graph.nodes.count):
        set_list(graph, node, "_class", STRING_KIND, groups)
        if devices[-1] or imported:
            graph.edit(node).device = devices[-1]
    return 0


cdef bint takes_container(const Op* op) noexcept:
    for i in range(op.num_attrs if op.is_stateful else 0):
        if spells(op.attrs[i].name, "container"):
            return True
    return False

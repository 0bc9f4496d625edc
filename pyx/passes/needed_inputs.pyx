"""Finds the placeholders, or other nodes, that outputs need."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport text_span
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.order cimport ordered
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.ops.traits cimport PLACEHOLDER
from graphcore._core.wire.scan cimport CONTROL, parse_input, source_name


def unfed_placeholders(Workspace graph not None, list outputs, fed, offered=()):
    """Names the placeholders that these nodes or tensors need once the tensors `fed` are given.

    The tensors `offered` count as placeholders.
    """
    with graph.lock:
        search = Search(graph.ir, fed, offered)
        return sorted([graph.ir.tensor_name(tensor) for tensor in search.run([outputs])])


def unfed_placeholders_of_each(Workspace graph not None, list groups, fed):
    """Does the same for many lists of outputs, in about the time that one takes."""
    with graph.lock:
        masks = Search(graph.ir, fed, ()).run(groups)
        found = by_group({graph.ir.tensor_name(tensor): mask for tensor, mask in masks.items()}, len(groups))
    return [sorted(names) for names in found]


def needed_by_each(Module module not None, list groups, nodes):
    """Lists, for each group of names, those of the nodes with these ids that it needs."""
    search = Search(module.graph, (), ())
    search.watched = dict.fromkeys(nodes, 0)
    search.run(groups)
    return by_group(search.watched, len(groups))


cdef list by_group(dict masks, Py_ssize_t count):
    found = [[] for _ in range(count)]
    for key, mask in masks.items():
        digits = f"{mask:b}"[::-1]
        group = digits.find("1")
        while group >= 0:
            found[group].append(key)
            group = digits.find("1", group + 1)
    return found


@cython.final
cdef class Search:
    """Walks upstream. A mask is an int with a bit for each group of outputs that needs a node or a tensor."""

    cdef IrGraph graph
    cdef dict is_offered  # It has the tensors at which the walk stops.
    cdef NodeSet stops  # It has their nodes, for speed.
    cdef dict found
    cdef dict watched  # If this is set, it gets the mask of each node that it has.
    cdef Rows[int32_t] onward

    def __cinit__(self, IrGraph graph, fed, offered):
        self.graph, self.stops, self.found = graph, NodeSet(graph), {}
        self.is_offered = {graph.find_tensor(text_span(name)): False for name in fed}
        self.is_offered |= {graph.find_tensor(text_span(name)): True for name in offered}
        self.is_offered.pop(ABSENT, None)
        for tensor in self.is_offered:
            self.stops.add(graph.outputs[tensor].node)

    cdef dict run(self, list groups):
        """Gives the mask of each placeholder that is needed."""
        graph, needed, masks = self.graph, NodeSet(self.graph), {}
        for group, names in enumerate(groups):
            for name in names:
                parsed = parse_input(text_span(name))
                tensor, node = graph.find_tensor(text_span(name)), graph.find(source_name(&parsed))
                if tensor in self.is_offered:
                    self.note(tensor, <object>1 << group)
                elif node != ABSENT:
                    needed.add(node)
                    masks[node] = masks.get(node, 0) | <object>1 << group
        if len(groups) > 1:
            self.spread_masks([masks.get(node, 0) for node in range(graph.nodes.count)])
            return self.found
        for node in needed.members:  # With one group all masks are 1, so the order does not matter.
            self.visit(node, 1)
            for source in self.onward:
                needed.add(source)
        return self.found

    cdef int spread_masks(self, list masks) except -1:
        """Visits readers before their sources. What a back edge brings goes round its loop at once."""
        cdef Rows[int32_t] pending
        graph = self.graph
        for position in range(ordered(graph) - 1, -1, -1):
            node = graph.node_at(position)
            mask, masks[node] = masks[node], 0  # Long masks must not pile up.
            if mask:
                pending.push(node)
            while pending.count:  # Each of these nodes leads to the first, so it gets that one's mask.
                self.visit(pending.pop(), mask)
                for source in self.onward:
                    before = masks[source]
                    masks[source] = before | mask if before else mask
                    if graph.position(source) >= position and masks[source] != before:
                        pending.push(source)
        return 0

    cdef int visit(self, int32_t node, mask) except -1:
        """Notes what the node is or reads, and lists in `onward` the nodes at which the walk goes on."""
        self.onward.count = 0
        if self.watched is not None and node in self.watched:
            self.watched[node] |= mask
        if self.graph.has_trait(node, PLACEHOLDER):
            self.note(self.graph.nodes[node].first_output, mask)
        for edge in self.graph.inputs(node):
            may_stop = self.stops.has(edge.node) and edge.port != CONTROL
            if may_stop and self.graph.tensor(edge) in self.is_offered:
                self.note(self.graph.tensor(edge), mask)
            else:
                self.onward.push(edge.node)
        return 0

    cdef int note(self, int32_t tensor, mask) except -1:
        if self.is_offered.get(tensor, True):
            self.found[tensor] = self.found.get(tensor, 0) | mask
        return 0

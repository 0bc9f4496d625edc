"""Puts a placeholder or a constant in the place of a tensor."""

from graphcore._core.ir.attrs cimport text_attr
from graphcore._core.ir.order cimport ordered, set_order
from graphcore._core.ir.rows cimport control_edge, data_edge
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.passes.conditions cimport conditions_of
from graphcore._core.passes.edits cimport put_node
from graphcore._core.wire.scan cimport CONTROL


cdef str loop_name(IrGraph graph, Place place):
    return text_attr(graph, place.loop, "frame_name").decode(errors="backslashreplace")


cdef class Feeds:
    def __cinit__(self, IrGraph graph not None, dict node_defs not None):
        """`node_defs` maps the name of each tensor to a NodeDef that has no name yet."""
        self.graph, self.names, self.stand_ins = graph, list(node_defs), {}
        self.conditions, count = conditions_of(graph), ordered(graph)
        for name, node_def in node_defs.items():
            tensor = graph.edge_named(name)
            node_def.name = graph.unused_name(f"{graph.node_name(tensor.node)}_{tensor.port}")
            node = put_node(graph, node_def.SerializeToString(deterministic=True))
            graph.edit(node).device = graph.nodes[tensor.node].device
            self.rows.push(Feed(tensor, node, self.conditions.of_edge(tensor)))
        if self.rows.count:
            place_in_order(self, count)
        for feed in self.rows:
            tensor, node = feed.tensor, feed.node
            graph.replace_uses(tensor, data_edge(node, 0))
            self.stand_ins[tensor.node, tensor.port] = node
            if graph.nodes[tensor.node].num_outputs == 1:
                graph.replace_uses(control_edge(tensor.node), control_edge(node))
                self.stand_ins[tensor.node, CONTROL] = node
                graph.remove(tensor.node)

    cdef dict finish(self):
        graph, moved = self.graph, {}
        for i in range(self.rows.count):
            feed = self.rows[i]
            if graph.is_removed(feed.node):
                continue
            if feed.tensor.port == 0 and graph.is_removed(feed.tensor.node):
                graph.rename(feed.node, graph.names.name(feed.tensor.node))
            else:
                moved[self.names[i]] = f"{graph.node_name(feed.node)}:0"
        return moved


cdef int place_in_order(Feeds feeds, int32_t old_nodes) except -1:
    """Lists each stand-in just before the node whose tensor it stands for."""
    cdef Rows[int32_t] order
    graph, fed, stand_ins = feeds.graph, NodeSet(feeds.graph), {}
    for feed in feeds.rows:
        fed.add(feed.tensor.node)
        stand_ins.setdefault(feed.tensor.node, []).append(feed.node)
    for position in range(old_nodes):
        node = graph.node_at(position)
        if fed.has(node):
            for stand_in in stand_ins[node]:
                order.push(stand_in)
        order.push(node)
    return set_order(graph, &order)

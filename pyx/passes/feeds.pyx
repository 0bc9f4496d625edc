"""Puts a placeholder or a constant in the place of a tensor."""

cimport cython

from graphcore._core.base.names cimport ABSENT
from graphcore._core.passes.conditions cimport conditions_of
from graphcore._core.passes.draft cimport control_wire, tensor_wire
from graphcore._core.passes.retyping cimport text_attr


cdef enum:
    STAND_IN = -2


cdef str loop_name(Draft draft, Place place):
    return text_attr(draft, place.loop, "frame_name").decode(errors="backslashreplace")


@cython.final
cdef class Feeds:
    def __cinit__(self, Draft draft not None, list stand_ins not None):
        """Each is a tensor's name, whether its node has no other output, and a NodeDef without a name."""
        self.draft, self.names = draft, []
        self.conditions, self.redirects = conditions_of(draft), Redirects(draft)
        for name, is_only_output, node_def in stand_ins:
            tensor = draft.wire_named(name)
            node_def.name = draft.unused_name(f"{draft.name_of(tensor.node)}_{tensor.port}")
            draft.put(node_def.SerializeToString(deterministic=True))
            node = draft.node_named(node_def.name)
            self.names.append(name)
            self.rows.push(Feed(tensor, node, self.conditions.of_wire(tensor)))
            self.redirects.add(tensor, tensor_wire(node, 0))
            if is_only_output:
                self.redirects.add(control_wire(tensor.node), control_wire(node))
                draft.drop(tensor.node)
        self.redirects.apply()

    cdef dict finish(self):
        cdef Rows[int32_t] first, next  # the feeds of each node, as a linked list
        draft, moved = self.draft, {}
        first.pad(draft.nodes.count, ABSENT)
        next.pad(self.rows.count, ABSENT)
        for i in reversed(range(self.rows.count)):
            feed = self.rows[i]
            next[i], first[feed.tensor.node] = first[feed.tensor.node], i
            first[feed.node] = STAND_IN
            if not draft.is_written(feed.node):
                continue
            if feed.tensor.port == 0 and not draft.is_written(feed.tensor.node):
                draft.rename(feed.node, draft.nodes[feed.tensor.node].name)
            else:
                moved[self.names[i]] = f"{draft.name_of(feed.node)}:0"
        for node in range(draft.nodes.count):
            at = first[node]
            if at != STAND_IN:
                while at != ABSENT:
                    draft.order.push(self.rows[at].node)
                    at = next[at]
                draft.order.push(node)
        return moved

"""A rule that writes out some attrs of a node, where the node leaves them to their defaults."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_span
from graphcore._core.editing.driver cimport Rewriter, Rule
from graphcore._core.editing.matching cimport Matcher
from graphcore._core.ir.attrs cimport find_attr


cdef class DefaultAttrs(Rule):
    cdef tuple attr_names

    def __init__(self, str name not None, pattern, tuple attr_names not None):
        super().__init__(name, pattern)
        self.attr_names = attr_names

    cdef bint apply(self, Rewriter rewriter, Matcher matcher) except -1:
        cdef bint has_changed = False
        ir, node = rewriter.ir, matcher.root.node
        for name in self.attr_names:
            key, row = ir.attrs.keys.find(text_span(name)), ir.nodes[node]
            if ir.attrs.find(row.first_attr, row.num_attrs, key) == ABSENT:
                ir.set_attr(node, key, find_attr(ir, node, key))
                has_changed = True
        return has_changed

"""Finds the attrs that hold their op's default, and takes them out of a GraphDef."""

from libc.stdint cimport int64_t

from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span, bytes_of, span
from graphcore._core.ops.attr_equality cimport same_value
from graphcore._core.ops.catalog cimport Catalog
from graphcore._core.ops.definition cimport default_attr
from graphcore._core.wire.fields cimport (
    ENTRY_KEY, FUNCTION_NODE, GRAPH_LIBRARY, GRAPH_NODE, LIBRARY_FUNCTION, NODE_ATTR,
)
from graphcore._core.wire.reader cimport BYTES, bytes_field, holds, next_field, read
from graphcore._core.wire.scan cimport Scan
from graphcore._core.wire.validation cimport GRAPH_DEF, validate
from graphcore._core.wire.writer cimport Writer


cdef enum Level:
    GRAPH
    LIBRARY
    FUNCTION


cdef class Stripper:
    cdef Catalog catalog
    cdef Scan scan
    cdef Writer out
    cdef int64_t stripped

    cdef int copy(self, Span message, Level level) except -1 nogil:
        cdef int nodes = <int>GRAPH_NODE if level == GRAPH else <int>FUNCTION_NODE
        cdef int inner = <int>GRAPH_LIBRARY if level == GRAPH else <int>LIBRARY_FUNCTION
        r = read(message)
        start = r.at
        while next_field(&r):
            if level != LIBRARY and holds(&r, nodes, BYTES):
                field = self.out.begin(r.tag >> 3)
                self.copy_node(r.bytes)
                self.out.end(field)
            elif level != FUNCTION and holds(&r, inner, BYTES):
                field = self.out.begin(r.tag >> 3)
                self.copy(r.bytes, LIBRARY if level == GRAPH else FUNCTION)
                self.out.end(field)
            else:
                self.out.raw(span(start, r.at - start))
            start = r.at
        return 0

    cdef int copy_node(self, Span node_def) except -1 nogil:
        self.scan.read_node(node_def)
        r = read(node_def)
        start = r.at
        while next_field(&r):
            if holds(&r, NODE_ATTR, BYTES) and self.is_default(bytes_field(r.bytes, ENTRY_KEY)):
                self.stripped += 1
            else:
                self.out.raw(span(start, r.at - start))
            start = r.at
        return 0

    cdef bint is_default(self, Span name) except -1 nogil:
        """Tells whether this attr of the node scanned last holds its op's default."""
        node = self.scan.nodes[self.scan.nodes.count - 1]
        key = self.scan.attrs.keys.find(name)
        default = default_attr(self.catalog.find_op(self.scan.ops.name(node.op)), key)
        given = self.scan.attrs.find(node.attrs.first, node.attrs.count, key)
        return default != ABSENT and same_value(&self.scan.attrs.rows[given], &self.scan.attrs.rows[default])


def without_default_attrs(graph_def):
    """Gives the GraphDef without the attrs that hold a registered op's default, and counts those attrs."""
    view = memoryview(graph_def)
    source, stripper = view_span(view), Stripper()
    stripper.catalog, stripper.out = Catalog(), Writer()
    stripper.scan = Scan(stripper.catalog.attrs)
    with nogil:
        validate(source, GRAPH_DEF, 0)
        stripper.copy(source, GRAPH)
    return bytes_of(stripper.out.written()), stripper.stripped


def require_well_formed(graph_def):
    """Raises DamagedMessage where protobuf would refuse the bytes."""
    view = memoryview(graph_def)
    validate(view_span(view), GRAPH_DEF, 0)

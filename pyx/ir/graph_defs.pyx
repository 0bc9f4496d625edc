"""Writes a whole GraphDef: nodes, library and versions."""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.ir.checking cimport check_changes
from graphcore._core.wire.fields cimport (
    GRAPH_DEBUG_INFO, GRAPH_LIBRARY, GRAPH_NODE, GRAPH_VERSIONS, LIBRARY_FUNCTION, LIBRARY_GRADIENT,
    LIBRARY_REGISTERED_GRADIENT, VERSION_BAD_CONSUMERS, VERSION_MIN_CONSUMER, VERSION_PRODUCER,
)


def unchecked_graph_def(Module module not None):
    """Ends the edit of an unchecked module, and gives its bytes."""
    cdef Rows[int32_t] checked
    check_changes(module.graph, &checked)
    writer = GraphWriter(module.graph)
    with nogil:
        writer.write_nodes(GRAPH_NODE)
    write_unless_empty(writer, GRAPH_LIBRARY, module.unread_library)
    write_unless_empty(writer, GRAPH_VERSIONS, module.unread_versions)
    pieces = writer.pieces()
    return pieces[0] if len(pieces) == 1 else writer.joined()


cdef int write_unless_empty(GraphWriter writer, int field, Span bytes) except -1:
    return writer.write_field(field, bytes) if bytes.size else 0


cdef int write_graph_def(GraphWriter writer, Module module) except -1:
    with nogil:
        writer.write_nodes(GRAPH_NODE)
    library = written_library(module)
    if library.size():
        writer.write_nested(GRAPH_LIBRARY, library)
    start = writer.out.begin(GRAPH_VERSIONS)
    if module.versions.producer:
        writer.out.number_field(VERSION_PRODUCER, module.versions.producer)
    if module.versions.min_consumer:
        writer.out.number_field(VERSION_MIN_CONSUMER, module.versions.min_consumer)
    for version in sorted(module.bad_consumers):
        writer.out.number_field(VERSION_BAD_CONSUMERS, version)
    writer.out.end(start)
    return 0 if writer.with_defaults else write_unless_empty(writer, GRAPH_DEBUG_INFO, module.debug_info)


cdef GraphWriter written_library(Module module):
    library, writer = module.catalog.library, GraphWriter(module.graph)
    for function in range(library.functions.count):
        if library.functions[function].is_removed:
            continue
        body = module.edited_body(function)
        if body is None:
            writer.write_field(LIBRARY_FUNCTION, library.functions[function].definition)
        else:
            inner = GraphWriter(body)
            inner.write_function(library.functions[function].definition)
            writer.write_nested(LIBRARY_FUNCTION, inner)
    for id in range(library.gradients.count):
        if library.differentiated.find(library.differentiated.name(id)) == id:
            writer.write_field(LIBRARY_GRADIENT, library.gradients[id])
    for id in range(library.registered_gradients.keys.count):
        if library.registered_gradients.find(library.registered_gradients.name(id)) == id:
            writer.write_field(LIBRARY_REGISTERED_GRADIENT, library.registered_gradients.name(id))
    return writer

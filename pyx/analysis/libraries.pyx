"""Answers what `check` asks about a graph's library."""

from graphcore._core.base.span cimport text_of
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.wire.fields cimport ARG_NAME, ARG_TYPE, GRADIENT_FUNCTION, OP_INPUT
from graphcore._core.wire.reader cimport bytes_field, next_bytes, number_field, read


def gradient_functions(Workspace graph not None):
    """Maps the name of each function to that of its gradient function."""
    found = {}
    graph.wait()
    library = graph.catalog.library
    for id in range(library.gradients.count):
        gradient = text_of(bytes_field(library.gradients[id], GRADIENT_FUNCTION))
        found[text_of(library.differentiated.name(id))] = gradient
    return found


def untyped_arguments(Workspace graph not None):
    """Lists (function, argument) wherever an attr, or nothing, gives an argument its dtype."""
    found = []
    graph.wait()
    library = graph.catalog.library
    for id in range(library.functions.count):
        r = read(library.functions[id].signature)
        while next_bytes(&r, OP_INPUT):
            if number_field(r.bytes, ARG_TYPE) == 0:
                found.append((text_of(library.names.name(id)), text_of(bytes_field(r.bytes, ARG_NAME))))
    return found

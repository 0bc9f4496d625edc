cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.importer.workspace cimport Deferral, Transaction
from graphcore._core.views.scopes cimport ScopedGraph


@cython.final
cdef class Editor(Deferral):
    # It checks and infers what has changed in a graph and its bodies, and has the model's record follow.
    cdef ScopedGraph root
    cdef dict bodies  # It has the view of each function that has changed since its callers were inferred.
    cdef dict recent  # It has those of them that have changed since they were inferred themselves.
    cdef ScopedGraph last_body  # No other function has changed since this one's calls were inferred.
    cdef list unfinished  # These bodies were inferred without their calls, as some function was unsound.
    cdef set reshaped  # These functions may return other shapes than were recorded.
    # These nodes of the graph were removed, or may have other outputs now. Each has had so many at most.
    cdef dict names
    cdef set repointed  # These entries of signatures have got another tensor.
    cdef list displaced  # Each item is an operation, its stopgap name, and the name that it had to give up.
    cdef list strays  # Each item is an operation with an input from another loop, and its former loops.
    cdef int32_t first_imported  # The nodes from here on may have been imported within the edit.
    cdef bint is_busy
    # Trying to settle an unsound graph is wasted work. The changes earn the credit that pays for it.
    cdef int64_t credit
    cdef bint has_just_failed
    cdef bint is_settled  # Whatever has changed since the last inference is sound, and alters no shape.

    cdef int note_change(self, ScopedGraph graph) except -1
    cdef int update(self, ScopedGraph graph) except -1  # Checks and infers one graph, but not its callers.


@cython.final
cdef class Editing:
    # A context manager around one change or a block of them. The outermost one commits as it ends.
    cdef ScopedGraph graph
    cdef Transaction transaction
    cdef Editor editor
    cdef bint is_outermost
    cdef bint was_settled
    cdef bint is_harmless  # An edit sets this if it has kept the graph sound, and every shape as it was.


cdef int note_outputs(Editor editor, str name, int32_t count) except -1  # Adds a node to `names`.
cdef int rename_node(ScopedGraph graph, int32_t node, str name) except -1  # The name must be free.

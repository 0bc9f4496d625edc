"""Applies rules to a graph that nobody else has yet. An error leaves that graph unfit for use."""

from libc.stdint cimport int32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.editing.editor cimport Editor
from graphcore._core.editing.matching cimport Matcher
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge
from graphcore._core.ir.walks cimport NodeSet
from graphcore._core.views.scopes cimport ScopedGraph

cdef class Rewriter


cdef class Rule:
    cdef readonly str name
    cdef object pattern
    cdef object build  # It takes a Match, and gives what replaces its root, or None.

    # Rewrites the matcher's last match, and tells whether it did. A compiled rule overrides this.
    cdef bint apply(self, Rewriter rewriter, Matcher matcher) except -1


cdef class Rewriter:
    cdef readonly ScopedGraph graph
    cdef IrGraph ir
    cdef Editor editor
    cdef dict kept  # These nodes keep their names. Each has the last of its outputs that must stay.
    cdef NodeSet fed  # Callers may feed these nodes, so they stay as they are.
    cdef readonly dict counts  # It says how often each rule was applied.
    cdef dict matchers  # Each rule's matcher remembers which ops and attrs fit, from sweep to sweep.
    cdef Rows[int32_t] worklist  # The last node is visited next.
    cdef bint revisits  # What a rule has changed or added is visited again.
    cdef int32_t first_new  # The nodes from here on were built for the next replacement.

    # Visits each node after its inputs, and tells whether any rule was applied.
    cdef bint sweep(self, list rules) except -1
    cdef int scope_new_nodes(self, int32_t node) except -1  # They are named after the node.
    # Replaces a node by what a rule's `build` has given for one output, and tells whether that was anything.
    cdef bint take(self, int32_t node, int32_t port, given, Rows[int32_t]* matched) except -1
    # Makes a node compute other tensors, under its own name. An output with the node ABSENT stays as it is.
    # The new node waits for all that the `matched` ones did.
    cdef int replace(self, int32_t node, Rows[Edge]* results, Rows[int32_t]* matched) except -1
    cdef int replace_by(self, int32_t node, Edge result) except -1  # Does the same for the first output.
    cdef int release(self, int32_t node) except -1  # Removes it if nothing needs it now, and so on upstream.

    # A subclass may override these.
    cdef int visit(self, int32_t node) except -1  # It comes before the rules.
    cdef bint is_needed(self, int32_t node) except -1  # Tells whether a node stays though nothing reads it.
    cdef int remove(self, int32_t node) except -1
    # Call these just before and after a node gets its new inputs. `old` has the former ones.
    cdef int prepare_new_nodes(self, int32_t node) except -1
    cdef int keep_order(self, int32_t node, Rows[Edge]* old, Rows[int32_t]* matched) except -1

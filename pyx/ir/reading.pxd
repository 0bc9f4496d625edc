from libc.stdint cimport int32_t

from graphcore._core.base.span cimport Span
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.wire.scan cimport Scan

cdef int read_unchecked(IrGraph graph, Scan scan) except -1 nogil  # Fills an empty graph.
# Fills an empty body, which is checked if it has a signature. `values` has an attr for each that the function
# declares. A refusal leaves the node at fault in `culprit`, or ABSENT.
cdef int read_body(
    Body body, Scan scan, Span definition, const int32_t* values, int32_t* culprit
) except -1 nogil

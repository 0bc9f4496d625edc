from libc.stdint cimport int32_t

from graphcore._core.base.span cimport Span
from graphcore._core.ir.graph cimport IrGraph


cdef list colocation_entries(IrGraph ir, int32_t node)  # each as b"loc:@a"
cdef int annotate(IrGraph ir, int32_t node, Span name, Span attr_value) except -1  # within a transaction

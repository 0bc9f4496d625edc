"""The shapes that a GraphDef records in `_output_shapes`, which are called hints."""

from libc.stdint cimport int32_t

from graphcore._core.dims.shapes cimport Shape, Shapes
from graphcore._core.infer.frame cimport Facts
from graphcore._core.ir.graph cimport IrGraph

cdef int32_t recorded_attr(IrGraph graph, int32_t node) noexcept nogil  # ABSENT unless it has hints
cdef bint knows_more(Shapes pool, Shape first, Shape second) noexcept nogil
cdef bint narrow(Shapes pool, Facts* facts, Shape hint) except -1 nogil  # says whether the hint told more

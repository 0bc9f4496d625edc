"""Serialises a draft. Control edges from dropped nodes and repeated ones are left out, and colocation
follows renamed nodes and forgets dropped ones. A data input that was dropped raises ValueError."""

from graphcore._core.base.span cimport Span
from graphcore._core.passes.draft cimport Draft, Wire
from graphcore._core.wire.writer cimport Writer


cpdef written(Draft draft)  # a read-only buffer: the GraphDef, or of a body the FunctionDef
cdef int write_wire(Draft draft, Wire wire, Writer out) except -1 nogil  # as an input spells it
# The fields of a message, less those whose number is a bit of `left_out`.
cdef int copy_fields(Span message, unsigned int left_out, Writer out) except -1 nogil

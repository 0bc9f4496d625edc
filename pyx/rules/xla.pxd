from graphcore._core.base.span cimport Span
from graphcore._core.wire.validation cimport Layout


# Refuses the node if a message that it keeps in a string attr is damaged.
cdef int require_message(Span message, Layout layout, const char* attr_name) except -1 nogil

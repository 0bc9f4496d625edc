from graphcore._core.ops.definition cimport DeclaredAttr
from graphcore._core.wire.attrs cimport Attr, AttrTable


cdef int check_attr(const DeclaredAttr* declared, const Attr* attr, AttrTable table) except -1 nogil

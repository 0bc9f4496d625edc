from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.span cimport Span
from graphcore._core.wire.attrs cimport AttrTable


cdef enum Origin:
    REGISTERED
    FUNCTION  # of the graph's library
    FROM_FILE  # a MetaGraphDef's own list of ops
    OPAQUE  # nothing is known but the name

cdef struct Arg:
    Span name
    int32_t dtype
    int32_t type_attr  # these three index Op.attrs, or are ABSENT
    int32_t number_attr
    int32_t type_list_attr
    bint is_ref


cdef struct DeclaredAttr:
    Span name
    int64_t minimum
    int32_t key  # these three are ids of the AttrTable; the last two may be ABSENT
    int32_t default_value
    int32_t allowed
    int32_t kind
    bint is_list
    bint has_minimum


cdef struct Op:
    Span name
    Span definition
    const Arg* inputs
    const Arg* outputs
    const DeclaredAttr* attrs
    int32_t num_inputs
    int32_t num_outputs
    int32_t num_attrs
    int32_t id  # in its Catalog
    int32_t index  # in the registry or the library, by origin
    int32_t removed_in  # the first producer version that may not use it; 0 for none
    Origin origin
    int32_t traits  # none unless it is registered
    bint is_stateful


cdef int decode_op(Span definition, AttrTable table, Op* op) except -1 nogil
cdef int32_t default_attr(const Op* op, int32_t key) noexcept nogil  # or ABSENT

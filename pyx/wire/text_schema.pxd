cimport cython
from libc.stdint cimport int32_t, uint32_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span


cdef enum Kind:  # how a value is spelled in text
    SIGNED
    ZIGZAG  # signed, with the sign in the lowest bit on the wire
    UNSIGNED
    REAL
    BOOLEAN
    ENUM
    STRING
    RAW_BYTES
    MESSAGE


cdef struct Field:
    Span name
    uint32_t number
    Kind kind
    int wire_type  # of one value
    int bits  # 32 or 64, for a number
    int32_t target  # the row of its message type or enum type
    int32_t slot  # its position in the message; all members of a oneof share that of the first
    bint in_oneof
    bint is_repeated
    bint is_packed
    bint is_map
    bint has_presence  # a zero or empty value differs from no value
    bint must_be_utf8


cdef struct Type:  # of a message or an enum
    int32_t first  # its first row in `fields` or `enum_values`
    int32_t count
    bint is_map_entry
    bint is_any


cdef struct EnumValue:
    Span name
    int32_t number


@cython.final
cdef class Schema:
    # The rows never change after construction, so pointers to them stay valid.
    cdef list files  # owns the bytes of every name
    cdef dict message_rows  # by full name
    cdef dict enum_rows
    cdef list names  # the full name of each row of `types`
    cdef Rows[Type] types
    cdef Rows[Field] fields  # each message's are in the order of their numbers
    cdef Rows[EnumValue] enum_values

    cdef int declare(self, Span scope, str prefix, bint is_file, bint is_proto3, list messages) except -1
    cdef int add_enum(self, Span descriptor, str prefix) except -1
    cdef int add_fields(self, int32_t row, Span descriptor, bint is_proto3) except -1
    cdef Field describe_field(self, Span descriptor, bint is_proto3) except *
    cdef str short_name(self, int32_t row)

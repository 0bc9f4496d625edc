cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport ABSENT, Key, NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.wire.writer cimport Writer


cdef enum AttrKind:  # numbered as the fields of AttrValue
    NO_KIND = 0  # no value at all, or an empty list
    MIXED_KIND = 1  # a list of several kinds
    STRING_KIND = 2
    INT_KIND = 3
    FLOAT_KIND = 4
    BOOL_KIND = 5
    TYPE_KIND = 6
    SHAPE_KIND = 7
    TENSOR_KIND = 8
    PLACEHOLDER_KIND = 9
    FUNC_KIND = 10

cdef enum:
    LIST_FIELD = 1  # of AttrValue
    LIST_FUNC_FIELD = 9  # of ListValue, whose other fields are numbered as the kinds
    LONGEST_SHARED_ENTRY = 256  # longer attrs are mostly weights, which are never hashed

cdef enum:  # These keys have the same ids in every table. The first four mean something on any op.
    COLOCATION_KEY
    HINTS_KEY
    FRAME_NAME_KEY
    SHARED_NAME_KEY
    VALUE_KEY


cdef struct Ints:
    const int64_t* items
    int32_t count
    bint known  # false for a tensor whose value cannot be seen; then count is 0


cdef struct Attr:
    Span entry  # key and value, as in NodeDef.attr
    Ints numbers  # ints, bools, dtypes, or the bits of floats; `count` serves `spans` too
    const Span* spans  # strings and messages
    int32_t key
    uint8_t kind
    uint8_t is_list
    uint8_t is_private  # its key starts with an underscore, so no op declares it


@cython.final
cdef class AttrTable:
    # Every attr of a graph, validated and decoded once however many nodes repeat it.
    cdef Arena arena
    cdef NameMap keys
    cdef Rows[Attr] rows
    cdef Rows[int32_t] lists  # each node's attrs are a run of ids in here
    cdef NameMap shared_entries
    cdef Rows[int32_t] shared_rows  # by id in shared_entries
    cdef Writer scratch

    cdef inline int32_t intern(self, Span entry) except -1 nogil:
        """The entry's bytes must outlive the table."""
        if entry.size > LONGEST_SHARED_ENTRY:
            return self.add(entry)
        cdef Key key = self.shared_entries.key(entry)
        cdef int32_t found = self.shared_entries.find_key(key)
        return self.shared_rows[found] if found != ABSENT else self.add_shared(key)

    cdef inline int32_t find(self, int32_t first, int32_t count, int32_t key) noexcept nogil:
        """The attr with this key in a run of `lists`, or ABSENT."""
        cdef int32_t at
        for at in range(first + count - 1, first - 1, -1):
            if self.rows[self.lists[at]].key == key:
                return self.lists[at]
        return ABSENT

    cdef int32_t add(self, Span entry) except -1 nogil
    cdef int32_t add_shared(self, Key key) except -1 nogil
    cdef int32_t compose(self, int32_t key, Span attr_value) except -1 nogil
    cdef int32_t replace(self, int32_t* first, int32_t* count, int32_t key, int32_t attr) except -1 nogil
    cdef int value_of(self, int32_t attr, Span* attr_value) except -1 nogil
    cdef AttrTable copy(self)  # its rows point into this table's arena
    cdef mark(self)
    cdef rewind(self, mark)


cdef str describe_kind(int kind, bint is_list)

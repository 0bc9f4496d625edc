"""The attr table."""

from graphcore._core.base.arena cimport ArenaMark
from graphcore._core.base.faults cimport fail
from graphcore._core.base.limits cimport LONGEST_NAME
from graphcore._core.base.span cimport literal, span, starts_with
from graphcore._core.wire.fields cimport ENTRY_KEY, ENTRY_VALUE
from graphcore._core.wire.reader cimport (
    BYTES, FIXED32, VARINT, Reader, bytes_field, count_fields, message_field, next_bytes, next_field,
    next_number, read, repeated,
)
from graphcore._core.wire.validation cimport ATTR_ENTRY, validate

KIND_NAMES = (
    "nothing", "mixed", "string", "int", "float", "bool", "type", "shape", "tensor", "placeholder", "func",
)


cdef str describe_kind(int kind, bint is_list):
    """As an op definition spells it."""
    return f"list({KIND_NAMES[kind]})" if is_list else KIND_NAMES[kind]


cdef class AttrTable:
    def __cinit__(self):
        self.arena = Arena()
        self.keys = NameMap()
        self.shared_entries = NameMap()
        self.scratch = Writer()
        self.keys.intern(literal("_class"))
        self.keys.intern(literal("_output_shapes"))
        self.keys.intern(literal("frame_name"))
        self.keys.intern(literal("shared_name"))
        self.keys.intern(literal("value"))

    cdef int32_t add(self, Span entry) except -1 nogil:
        cdef Attr attr
        cdef Span value
        validate(entry, ATTR_ENTRY, 2)
        name = bytes_field(entry, ENTRY_KEY)
        if name.size > LONGEST_NAME:
            fail("an attr's name is {} bytes long", name.size)
        attr.entry = entry
        attr.key = self.keys.intern(name)
        attr.is_private = starts_with(name, "_")
        message_field(entry, ENTRY_VALUE, self.arena, &value)
        decode(value, self.arena, &attr)
        return self.rows.push(attr)

    cdef int32_t add_shared(self, Key key) except -1 nogil:
        id = self.add(span(key.data, key.size))
        self.shared_rows.push(id)
        self.shared_entries.add(key)
        return id

    cdef int32_t compose(self, int32_t key, Span attr_value) except -1 nogil:
        """The attr of this key and a copy of this AttrValue."""
        self.scratch.size = 0
        self.scratch.bytes_field(ENTRY_KEY, self.keys.name(key))
        self.scratch.bytes_field(ENTRY_VALUE, attr_value)
        entry = self.scratch.written()
        found = self.shared_entries.find(entry)
        if found != ABSENT:
            return self.shared_rows[found]
        self.arena.keep(&entry)
        return self.intern(entry)

    cdef int32_t replace(self, int32_t* first, int32_t* count, int32_t key, int32_t attr) except -1 nogil:
        """Repoints a run at one that has this attr under the key, or none given ABSENT.

        Nodes share their runs, so the old one stays as it is.
        """
        start, end = self.lists.count, first[0] + count[0]
        if attr == ABSENT and count[0] and self.rows[self.lists[end - 1]].key == key:
            count[0] -= 1
            return 0
        for at in range(first[0], end):
            if self.rows[self.lists[at]].key != key:
                self.lists.push(self.lists[at])
        if attr != ABSENT:
            self.lists.push(attr)
        first[0], count[0] = start, self.lists.count - start
        return 0

    cdef int value_of(self, int32_t attr, Span* attr_value) except -1 nogil:
        return message_field(self.rows[attr].entry, ENTRY_VALUE, self.arena, attr_value)

    cdef AttrTable copy(self):
        cdef AttrTable copy = AttrTable()
        copy.keys, copy.shared_entries = self.keys.copy(), self.shared_entries.copy()
        copy.rows.copy_from(self.rows)
        copy.lists.copy_from(self.lists)
        copy.shared_rows.copy_from(self.shared_rows)
        return copy

    cdef mark(self):
        top = self.arena.mark()
        counts = self.keys.keys.count, self.rows.count, self.lists.count, self.shared_rows.count
        return counts, top.blocks, top.next, top.end

    cdef rewind(self, mark):
        (keys, self.rows.count, self.lists.count, self.shared_rows.count), blocks, next, end = mark
        self.keys.truncate(keys)
        self.shared_entries.truncate(self.shared_rows.count)
        self.arena.rewind(ArenaMark(blocks, next, end))


cdef inline int wire_type_of(int field) noexcept nogil:
    if field == FLOAT_KIND:
        return FIXED32
    return VARINT if field == INT_KIND or field == BOOL_KIND or field == TYPE_KIND else BYTES


cdef inline int64_t normalised(int kind, int64_t number) noexcept nogil:
    if kind == BOOL_KIND:
        return number != 0
    return <int32_t>number if kind == TYPE_KIND else number


cdef int decode(Span value, Arena arena, Attr* attr) except -1 nogil:
    """Reads an AttrValue. The last of its alternatives wins, merged with its direct repeats."""
    cdef Reader last
    cdef int field = 0
    attr.numbers = Ints(NULL, 0, True)
    attr.spans = NULL
    r = read(value)
    start = r.at
    while next_field(&r):
        if LIST_FIELD <= r.tag >> 3 <= FUNC_KIND and r.tag & 7 == <unsigned>wire_type_of(r.tag >> 3):
            if field != <int>(r.tag >> 3):
                field, value = r.tag >> 3, span(start, r.end - start)
            last = r
        start = r.at
    attr.is_list = field == LIST_FIELD
    attr.kind = NO_KIND if attr.is_list else field
    if field == 0:
        return 0
    if wire_type_of(field) != BYTES:
        number = <int64_t*>arena.allocate(sizeof(int64_t))
        number[0] = normalised(field, <int64_t>last.number)
        attr.numbers = Ints(number, 1, True)
        return 0
    if field != STRING_KIND and field != PLACEHOLDER_KIND:
        message_field(value, field, arena, &last.bytes)
    if attr.is_list:
        return decode_list(last.bytes, arena, attr)
    only = <Span*>arena.allocate(sizeof(Span))
    only[0] = last.bytes
    attr.spans, attr.numbers.count = only, 1
    return 0


cdef int decode_list(Span items, Arena arena, Attr* attr) except -1 nogil:
    cdef int field = 0
    r = read(items)
    while next_field(&r):
        if not STRING_KIND <= r.tag >> 3 <= LIST_FUNC_FIELD:
            continue
        wire_type = wire_type_of(r.tag >> 3)
        if r.tag & 7 == <unsigned>wire_type or (r.tag & 7 == BYTES and r.bytes.size):
            if field and field != <int>(r.tag >> 3):
                attr.kind = MIXED_KIND
                return 0
            field = r.tag >> 3
    attr.kind = FUNC_KIND if field == LIST_FUNC_FIELD else field
    if field == 0:
        return 0
    if wire_type_of(field) != BYTES:
        return decode_numbers(items, arena, attr)
    spans = <Span*>arena.allocate(count_fields(items, field) * sizeof(Span))
    attr.spans = spans
    r = read(items)
    while next_bytes(&r, field) and attr.numbers.count < 0x7FFFFFFF:
        spans[attr.numbers.count] = r.bytes
        attr.numbers.count += 1
    return 0


cdef int decode_numbers(Span items, Arena arena, Attr* attr) except -1 nogil:
    cdef int64_t count = 0
    counter = reader = repeated(items, attr.kind, wire_type_of(attr.kind))
    while next_number(&counter):
        count += 1
    if count > 0x7FFFFFFF:
        fail("an attr lists {} numbers", count)
    numbers = <int64_t*>arena.allocate(count * sizeof(int64_t))
    for i in range(count):
        next_number(&reader)
        numbers[i] = normalised(attr.kind, <int64_t>reader.number)
    attr.numbers = Ints(numbers, count, True)
    return 0

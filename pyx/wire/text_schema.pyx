"""Message descriptors as tables, for the text parser and printer. It reads them without protobuf."""

cimport cython

from graphcore._core.base.span cimport bytes_of, bytes_span, spells, text_of
from graphcore._core.wire.reader cimport (
    BYTES, FIXED32, FIXED64, VARINT, bytes_field, holds, next_field, next_number, number_field, read,
    repeated,
)


cdef enum:  # field numbers in descriptor.proto
    NAME = 1
    SET_FILE = 1
    FILE_PACKAGE = 2
    FILE_MESSAGE = 4
    FILE_ENUM = 5
    FILE_SYNTAX = 12
    MESSAGE_FIELD = 2
    MESSAGE_NESTED = 3
    MESSAGE_ENUM = 4
    MESSAGE_OPTIONS = 7
    OPTION_MAP_ENTRY = 7
    FIELD_NUMBER = 3
    FIELD_LABEL = 4
    FIELD_TYPE = 5
    FIELD_TYPE_NAME = 6
    FIELD_OPTIONS = 8
    FIELD_ONEOF = 9
    OPTION_PACKED = 2
    ENUM_VALUE = 2
    VALUE_NUMBER = 2

cdef enum:
    LABEL_REPEATED = 3

# The kind, wire type and bits of each type of field. Groups are absent, and count as unknown fields.
cdef dict ENCODINGS = {
    1: (REAL, FIXED64, 64),
    2: (REAL, FIXED32, 32),
    3: (SIGNED, VARINT, 64),
    4: (UNSIGNED, VARINT, 64),
    5: (SIGNED, VARINT, 32),
    6: (UNSIGNED, FIXED64, 64),
    7: (UNSIGNED, FIXED32, 32),
    8: (BOOLEAN, VARINT, 64),
    9: (STRING, BYTES, 0),
    11: (MESSAGE, BYTES, 0),
    12: (RAW_BYTES, BYTES, 0),
    13: (UNSIGNED, VARINT, 32),
    14: (ENUM, VARINT, 32),
    15: (SIGNED, FIXED32, 32),
    16: (SIGNED, FIXED64, 64),
    17: (ZIGZAG, VARINT, 32),
    18: (ZIGZAG, VARINT, 64),
}


cdef int number_or(Span message, int field, int default) noexcept:
    numbers = repeated(message, field, VARINT)
    return <int>numbers.number if next_number(&numbers) else default


def files_of(bytes descriptor_set not None):
    """Splits a FileDescriptorSet into its FileDescriptorProtos."""
    files = []
    r = read(bytes_span(descriptor_set))
    while next_field(&r):
        if holds(&r, SET_FILE, BYTES):
            files.append(bytes_of(r.bytes))
    return files


@cython.final
cdef class Schema:
    """The types of some FileDescriptorProtos, which must include all the files that they import."""

    def __cinit__(self, files):
        self.files, self.names, self.message_rows, self.enum_rows = list(files), [], {}, {}
        messages = []
        for content in self.files:
            file = bytes_span(content)
            package = text_of(bytes_field(file, FILE_PACKAGE))
            is_proto3 = spells(bytes_field(file, FILE_SYNTAX), "proto3")
            self.declare(file, f"{package}." if package else "", True, is_proto3, messages)
        self.files += [descriptor for _, descriptor, _ in messages]  # The names of fields point into these.
        for row, descriptor, in_proto3 in messages:
            self.add_fields(row, bytes_span(descriptor), in_proto3)

    def field_names(self, str message not None):
        found = self.types[self.message_rows[message]]
        return [text_of(self.fields[found.first + i].name) for i in range(found.count)]

    cdef int declare(self, Span scope, str prefix, bint is_file, bint is_proto3, list messages) except -1:
        """Gives a row to each type within a file or a message, and lists the messages in `messages`."""
        r = read(scope)
        while next_field(&r):
            if holds(&r, FILE_ENUM if is_file else MESSAGE_ENUM, BYTES):
                self.add_enum(r.bytes, prefix)
            elif holds(&r, FILE_MESSAGE if is_file else MESSAGE_NESTED, BYTES):
                name = prefix + text_of(bytes_field(r.bytes, NAME))
                is_map_entry = number_field(bytes_field(r.bytes, MESSAGE_OPTIONS), OPTION_MAP_ENTRY)
                row = self.types.push(Type(0, 0, is_map_entry, name == "google.protobuf.Any"))
                self.message_rows[name] = row
                self.names.append(name)
                messages.append((row, bytes_of(r.bytes), is_proto3))
                self.declare(r.bytes, f"{name}.", False, is_proto3, messages)
        return 0

    cdef int add_enum(self, Span descriptor, str prefix) except -1:
        first = self.enum_values.count
        r = read(descriptor)
        while next_field(&r):
            if holds(&r, ENUM_VALUE, BYTES):
                number = <int32_t>number_field(r.bytes, VALUE_NUMBER)
                self.enum_values.push(EnumValue(bytes_field(r.bytes, NAME), number))
        name = prefix + text_of(bytes_field(descriptor, NAME))
        self.enum_rows[name] = self.types.push(Type(first, self.enum_values.count - first, False, False))
        self.names.append(name)
        return 0

    cdef int add_fields(self, int32_t row, Span descriptor, bint is_proto3) except -1:
        cdef int32_t i
        first = self.fields.count
        r = read(descriptor)
        while next_field(&r):
            if holds(&r, MESSAGE_FIELD, BYTES) and number_field(r.bytes, FIELD_TYPE) in ENCODINGS:
                field = self.describe_field(r.bytes, is_proto3)
                i = self.fields.push(field)
                while i > first and self.fields[i - 1].number > field.number:
                    self.fields[i] = self.fields[i - 1]
                    i -= 1
                self.fields[i] = field
        self.types[row].first, self.types[row].count = first, self.fields.count - first
        oneof_slots = {}
        for i in range(self.types[row].count):
            added = &self.fields[first + i]
            added.slot = oneof_slots.setdefault(added.slot, i) if added.in_oneof else i
        return 0

    cdef Field describe_field(self, Span descriptor, bint is_proto3) except *:
        """Leaves the index of the field's oneof in `slot`."""
        cdef Field field
        field.name = bytes_field(descriptor, NAME)
        field.number = number_field(descriptor, FIELD_NUMBER)
        field.kind, field.wire_type, field.bits = ENCODINGS[number_field(descriptor, FIELD_TYPE)]
        field.target = -1
        if field.kind == MESSAGE or field.kind == ENUM:
            rows = self.message_rows if field.kind == MESSAGE else self.enum_rows
            field.target = rows[text_of(bytes_field(descriptor, FIELD_TYPE_NAME))[1:]]
        field.slot = number_or(descriptor, FIELD_ONEOF, -1)
        field.in_oneof = field.slot >= 0
        field.is_repeated = number_field(descriptor, FIELD_LABEL) == LABEL_REPEATED
        packs = number_or(bytes_field(descriptor, FIELD_OPTIONS), OPTION_PACKED, is_proto3)
        field.is_packed = field.is_repeated and field.wire_type != BYTES and packs
        field.is_map = field.kind == MESSAGE and self.types[field.target].is_map_entry
        field.has_presence = field.kind == MESSAGE or field.in_oneof or not is_proto3
        field.must_be_utf8 = field.kind == STRING and is_proto3
        return field

    cdef str short_name(self, int32_t row):
        return self.names[row].removeprefix("tensorflow.")

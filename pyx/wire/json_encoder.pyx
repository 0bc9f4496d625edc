"""Turns a message in protobuf's JSON form, as `json.loads` gives it, into wire bytes.

It first lists the pieces and their sizes, so that each weight is copied once. Unknown keys are passed over.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from graphcore._core.base.buffers cimport Block, view_span
from graphcore._core.base.faults cimport poll_signals
from graphcore._core.base.limits cimport MAX_NESTING
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, bytes_span, span, text_of, text_span
from graphcore._core.wire.reader cimport BYTES, FIXED32, VARINT
from graphcore._core.wire.text_schema cimport (
    BOOLEAN, ENUM, MESSAGE, RAW_BYTES, REAL, STRING, UNSIGNED, ZIGZAG, Field, Schema,
)
from graphcore._core.wire.writer cimport put_varint, varint_size

from binascii import a2b_base64
from reprlib import repr as short_repr


cdef struct Piece:
    uint32_t tag  # It is 0 within a run of packed numbers.
    int wire_type
    uint64_t number  # This is the value, or the size of the bytes that follow.
    Span bytes  # These are empty if the pieces that come next make up the content.


class JsonError(ValueError):
    """Its arguments are the cause and the keys and positions that lead to the value, innermost first."""

    def __str__(self):
        steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in reversed(self.args[1:])]
        return f"{''.join(steps).removeprefix('.') or 'the message'} {self.args[0]}"


def encode_json(Schema schema not None, str message not None, value):
    """A message or a string of bytes may also be given as a memoryview of its wire form. Raises JsonError."""
    encoder = Encoder(schema)
    encoder.add_fields(schema.message_rows[message], value, 0)
    block = Block(encoder.size)
    encoder.write(block.data)
    return memoryview(block).toreadonly()


@cython.final
cdef class Encoder:
    cdef Schema schema
    cdef list members  # Each type has a dict from the names of its fields or values to their rows.
    cdef list owners  # These keep the bytes of pieces alive.
    cdef Rows[Piece] pieces
    cdef int64_t size

    def __cinit__(self, Schema schema):
        self.schema, self.members, self.owners = schema, [None] * schema.types.count, []

    cdef dict fields_of(self, int32_t type):
        if self.members[type] is None:
            rows, first = {}, self.schema.types[type].first
            for row in range(first, first + self.schema.types[type].count):
                name = text_of(self.schema.fields[row].name)
                head, *rest = name.split("_")
                rows[name] = rows[head + "".join([word[:1].upper() + word[1:] for word in rest])] = row
            self.members[type] = rows
        return self.members[type]

    cdef dict values_of(self, int32_t type):
        if self.members[type] is None:
            values, first = {}, self.schema.types[type].first
            for row in range(first, first + self.schema.types[type].count):
                values[text_of(self.schema.enum_values[row].name)] = self.schema.enum_values[row].number
            self.members[type] = values
        return self.members[type]

    cdef int add_fields(self, int32_t type, message, int depth) except -1:
        if not isinstance(message, dict):
            raise JsonError(f"must be an object, but is {short_repr(message)}")
        if depth > MAX_NESTING:
            raise JsonError(f"is nested more than {<int>MAX_NESTING} deep")
        rows = self.fields_of(type)
        for key, value in (<dict>message).items():
            row = rows.get(key)
            if row is not None and value is not None:
                try:
                    self.add_field(&self.schema.fields[row], value, depth)
                except JsonError as error:
                    raise JsonError(*error.args, key) from None
        return 0

    cdef int add_field(self, const Field* field, value, int depth) except -1:
        if not field.is_repeated:
            return self.add_value(field, value, field.number, depth)
        if field.is_map:
            return self.add_map(field, value, depth)
        if not isinstance(value, list):
            raise JsonError(f"must be a list, but is {short_repr(value)}")
        is_run = field.is_packed and len(<list>value) > 0
        head = self.begin(field.number) if is_run else 0
        for position, item in enumerate(<list>value):
            try:
                self.add_value(field, item, 0 if is_run else field.number, depth)
            except JsonError as error:
                raise JsonError(*error.args, position) from None
        return self.end(head) if is_run else 0

    cdef int add_map(self, const Field* field, entries, int depth) except -1:
        if not isinstance(entries, dict):
            raise JsonError(f"must be an object, but is {short_repr(entries)}")
        parts = &self.schema.fields[self.schema.types[field.target].first]
        for key, value in (<dict>entries).items():
            head = self.begin(field.number)
            try:
                self.add_value(&parts[0], key, parts[0].number, depth + 1)
                self.add_value(&parts[1], value, parts[1].number, depth + 1)
            except JsonError as error:
                raise JsonError(*error.args, key) from None
            self.end(head)
        return 0

    cdef int add_value(self, const Field* field, value, uint32_t number, int depth) except -1:
        poll_signals(self.pieces.count)
        if field.wire_type == BYTES and type(value) is memoryview:
            return self.add_bytes(number, view_span(value))
        if field.kind == MESSAGE:
            head = self.begin(number)
            self.add_fields(field.target, value, depth + 1)
            return self.end(head)
        try:
            if field.kind == STRING:
                if type(value) is not str:
                    raise TypeError
                return self.add_bytes(number, text_span(<str>value))
            if field.kind == RAW_BYTES:
                self.owners.append(decoded_bytes(value))
                return self.add_bytes(number, bytes_span(self.owners[-1]))
            return self.add(number, field.wire_type, self.bits_of(field, value), span(NULL, 0))
        except (TypeError, ValueError, KeyError, OverflowError):
            raise JsonError(f"cannot be {short_repr(value)}") from None

    cdef uint64_t bits_of(self, const Field* field, value) except? 1:
        cdef double real
        cdef float narrow
        cdef uint64_t bits = 0
        cdef int64_t signed_number
        if field.kind == REAL:
            real = float(value)  # This also reads "NaN" and "Infinity".
            narrow = real
            memcpy(&bits, <void*>&narrow if field.bits == 32 else <void*>&real, field.bits // 8)
            return bits
        if field.kind == BOOLEAN:
            return (False, True).index(value)
        if field.kind == ENUM and isinstance(value, str):
            value = self.values_of(field.target)[value]
        whole = int(value) if not isinstance(value, str) else integer_in(value)
        if whole != value and not isinstance(value, str):
            raise ValueError
        if field.kind == UNSIGNED:
            return <uint32_t>whole if field.bits == 32 else <uint64_t>whole
        signed_number = <int32_t>whole if field.bits == 32 else <int64_t>whole
        if field.kind == ZIGZAG:
            return <uint64_t>signed_number << 1 ^ <uint64_t>(signed_number >> 63)
        return signed_number

    cdef int add(self, uint32_t field, int wire_type, uint64_t number, Span bytes) except -1:
        tag = field << 3 | wire_type if field else 0
        self.pieces.push(Piece(tag, wire_type, number, bytes))
        self.size += (varint_size(tag) if tag else 0) + bytes.size
        self.size += varint_size(number) if wire_type in (VARINT, BYTES) else fixed_size(wire_type)
        return 0

    cdef int add_bytes(self, uint32_t field, Span bytes) except -1:
        return self.add(field, BYTES, bytes.size, bytes)

    cdef int32_t begin(self, uint32_t field) except -1:
        """Until `end`, the piece holds the size of all that came before its content."""
        self.size += varint_size(field << 3)
        return self.pieces.push(Piece(field << 3 | BYTES, BYTES, self.size, span(NULL, 0)))

    cdef int end(self, int32_t head) except -1:
        self.pieces[head].number = self.size - self.pieces[head].number
        self.size += varint_size(self.pieces[head].number)
        return 0

    cdef void write(self, uint8_t* at) noexcept:
        with nogil:
            for piece in self.pieces:
                if piece.tag:
                    at += put_varint(at, piece.tag)
                if piece.wire_type in (VARINT, BYTES):
                    at += put_varint(at, piece.number)
                else:
                    memcpy(at, &piece.number, fixed_size(piece.wire_type))
                    at += fixed_size(piece.wire_type)
                if piece.bytes.size:
                    memcpy(at, piece.bytes.data, piece.bytes.size)
                    at += piece.bytes.size


cdef object integer_in(str text):
    """An integer may also be spelled with a fraction or an exponent, as in "1.0" or "1e3"."""
    try:
        return int(text)
    except ValueError:
        if not float(text).is_integer():
            raise
        return int(float(text))


cdef inline int fixed_size(int wire_type) noexcept nogil:
    return 4 if wire_type == FIXED32 else 8


cpdef bytes decoded_bytes(value):
    """Takes base64 of either alphabet, or the list of numbers that protobuf.js writes."""
    if isinstance(value, list):
        return bytes(value)
    if not isinstance(value, str):
        raise TypeError(f"{short_repr(value)} is no base64 text")
    text = value.replace("-", "+").replace("_", "/")
    return a2b_base64(text + "=" * (-len(text) & 3), strict_mode=True)

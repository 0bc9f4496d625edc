"""Parses the blocks of a checkpoint's index, and looks keys up in them. Damage raises ValueError."""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.buffers cimport borrowed_view
from graphcore._core.base.limits cimport MAX_KEY_EXPANSION
from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, after, bytes_of, bytes_span, literal, span, text_span
from graphcore._core.checkpoints.entries cimport Entry, parse_entry, parse_fields
from graphcore._core.tensors.arrays cimport memory_of
from graphcore._core.wire.fields cimport DIM_SIZE, SHAPE_DIM
from graphcore._core.wire.reader cimport Reader, next_bytes, next_varint, number_field, read
from graphcore._core.wire.writer cimport Writer


cdef enum:
    ROWS_PER_RESTART = 16  # TensorFlow writes an offset after this many rows.
    SHORTEST_ROW = 3


class DamagedEntry(ValueError):
    """Its arguments are the tensor's name and the cause."""


cdef inline uint64_t take_varint(Reader* r, Span data) except? 0xFFFFFFFF:
    start = r.at
    if not next_varint(r):
        raise ValueError(f"The number at byte {start - data.data} has no end.")
    return r.number


def read_varint(bytes data not None, size_t position):
    """Returns the number at `position`, and the position after it."""
    r = read(after(bytes_span(data), min(position, <size_t>len(data))))
    return take_varint(&r, bytes_span(data)), r.at - bytes_span(data).data


@cython.final
cdef class Table:
    """The keys and values of some uncompressed blocks. Of the values of a repeated key, the last counts."""

    cdef tuple blocks  # These are bytes or arrays of bytes, and the values lie in them.
    cdef Arena arena  # The keys lie in this.
    cdef Arena scratch
    cdef NameMap keys
    cdef Rows[Span] values
    cdef Rows[int32_t] repeats  # These rows have the key of an earlier row.
    cdef dict partitioned  # These entries are kept by row, because each is as long as its list of pieces.

    def __cinit__(self, blocks):
        self.blocks, self.arena, self.scratch, self.keys = tuple(blocks), Arena(), Arena(), NameMap()
        for block in self.blocks:
            self.add_block(memory_of(block))
        self.keys.index(&self.repeats)
        for i in range(self.repeats.count):
            row = self.repeats[i]
            self.values[self.keys.find(self.keys.name(row))] = self.values[row]
        self.partitioned = {}

    cdef int add_block(self, Span block) except -1:
        # A block ends with offsets for binary search and their count, which a full scan does not need.
        cdef uint32_t restarts = 0
        if block.size >= 4:
            memcpy(&restarts, block.data + block.size - 4, 4)
        size = block.size - 4 * (<int64_t>restarts + 1)
        if size < 0:
            raise ValueError("A block is too short for its list of offsets.")
        rows = min(ROWS_PER_RESTART * <int64_t>restarts, size // SHORTEST_ROW)
        self.keys.keys.reserve(rows)
        self.values.reserve(rows)
        cdef uint64_t left, budget = MAX_KEY_EXPANSION * block.size
        r = read(span(block.data, size))
        key = span(r.at, 0)
        while r.at != r.end:
            shared = take_varint(&r, block)
            fresh = take_varint(&r, block)
            value = take_varint(&r, block)
            left = r.end - r.at
            if shared > <size_t>key.size or fresh > left or value > left - fresh or shared + fresh > budget:
                raise ValueError("An entry claims more bytes than its block can hold.")
            budget -= shared + fresh
            spelled = <uint8_t*>self.arena.allocate(shared + fresh)
            memcpy(spelled, key.data, shared)
            memcpy(spelled + shared, r.at, fresh)
            key = span(spelled, shared + fresh)
            self.keys.append(self.keys.key(key))
            self.values.push(span(r.at + fresh, value))
            r.at += fresh + value
        return 0

    def items(self):
        """Lists every row's key and value."""
        return [(bytes_of(self.keys.name(i)), bytes_of(self.values[i])) for i in range(self.values.count)]

    def names(self):
        """Lists the names of the tensors."""
        return [self.name_at(row) for row in range(self.values.count) if self.is_tensor(row)]

    def has_name(self, name):
        return self.find_name(name) != ABSENT

    def shapes(self):
        """Maps the name of each tensor to a list of its sizes."""
        shapes = {}
        for row in range(self.values.count):
            if self.is_tensor(row):
                shapes[self.name_at(row)] = list(self.tensor_at(row).shape)
        return shapes

    def dtypes(self):
        """Maps the name of each tensor to its dtype."""
        dtypes = {}
        for row in range(self.values.count):
            if self.is_tensor(row):
                try:
                    dtypes[self.name_at(row)] = self.entry_at(row).dtype()
                except (TypeError, ValueError) as error:
                    raise DamagedEntry(self.name_at(row), error) from None
        return dtypes

    def listing(self, dict dtype_names not None):
        """Returns a line such as b"w (DT_FLOAT) [3,2]" for each tensor. The names of dtypes are bytes."""
        cdef Writer out = Writer()
        cdef Entry entry = Entry.__new__(Entry)
        for row in range(self.values.count):
            if self.is_tensor(row):
                try:
                    self.write_line(out, row, entry, dtype_names)
                except ValueError as error:
                    raise DamagedEntry(self.name_at(row), error) from None
        return bytes_of(out.written())

    cdef int write_line(self, Writer out, int32_t row, Entry entry, dict dtype_names) except -1:
        cdef Span shape
        entry.dtype_number = 0
        parse_fields(self.values[row], self.scratch, entry, &shape)
        cdef bytes dtype = dtype_names.get(entry.dtype_number)
        if dtype is None:
            raise ValueError(f"{entry.dtype_number} does not name a dtype.")
        out.raw(self.keys.name(row))
        out.raw(literal(" ("))
        out.raw(bytes_span(dtype))
        out.raw(literal(") ["))
        first = out.size
        r = read(shape)
        while next_bytes(&r, SHAPE_DIM):
            size = number_field(r.bytes, DIM_SIZE)
            if size < 0:
                raise ValueError("Its shape has an unknown or negative size.")
            if out.size > first:
                out.raw(literal(","))
            out.decimal(size)
        return out.raw(literal("]\n"))

    def entry(self, name):
        """Returns the entry of a tensor. Raises KeyError, or DamagedEntry."""
        row = self.find_name(name)
        if row == ABSENT:
            raise KeyError(name)
        return self.tensor_at(row)

    def piece(self, bytes key not None):
        """Returns the entry of a piece of a partitioned tensor, or None."""
        row = self.keys.find(bytes_span(key))
        return None if row == ABSENT else self.entry_at(row)

    def value(self, bytes key not None):
        """Returns a view of the bytes that are stored under a key, or None."""
        row = self.keys.find(bytes_span(key))
        return None if row == ABSENT else borrowed_view(self.values[row], self)

    def shard_ends(self):
        """Maps the number of each shard that holds anything to the size that it must have."""
        cdef Entry entry
        ends = {}
        for row in range(self.values.count):
            if self.keys.name(row).size:
                entry = self.entry_at(row)
                if not entry.is_partitioned:
                    ends[entry.shard_id] = max(ends.get(entry.shard_id, 0), <object>entry.offset + entry.size)
        return ends

    def __reduce__(self):
        return Table, (self.blocks,)

    cdef int32_t find_name(self, name) except -2:
        if not isinstance(name, str):
            return ABSENT
        try:
            key = text_span(<str>name)
        except UnicodeEncodeError:
            try:
                escaped = name.encode(errors="surrogateescape")
            except UnicodeEncodeError:
                return ABSENT
            key = bytes_span(escaped)
        return self.keys.find(key) if is_name(key) else ABSENT

    cdef bint is_tensor(self, int32_t row) noexcept:
        key = self.keys.name(row)
        return is_name(key) and (not self.repeats.count or self.keys.find(key) == row)

    cdef str name_at(self, int32_t row):
        key = self.keys.name(row)
        return PyUnicode_DecodeUTF8(<const char*>key.data, key.size, "surrogateescape")

    cdef Entry tensor_at(self, int32_t row):
        try:
            return self.entry_at(row)
        except ValueError as error:
            raise DamagedEntry(self.name_at(row), error) from None

    cdef Entry entry_at(self, int32_t row):
        if self.partitioned and row in self.partitioned:
            return self.partitioned[row]
        entry = parse_entry(self.values[row], self.scratch)
        if self.scratch.blocks.count:
            self.scratch.clear()
        if entry.is_partitioned:
            self.partitioned[row] = entry
        return entry


cdef inline bint is_name(Span key) noexcept:
    """The header's key is empty, and that of a piece starts with a zero."""
    return key.size > 0 and key.data[0] != 0

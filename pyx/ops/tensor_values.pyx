"""Decodes a TensorProto of any dtype into Python objects. Values that do not suit it raise ValueError."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.buffers cimport borrowed_view, view_span
from graphcore._core.base.span cimport bytes_of, bytes_span, span
from graphcore._core.ops.dtypes cimport BOOL, FLOATING, UNSIGNED, dtype_name, dtype_row, element_size
from graphcore._core.wire.fields cimport DIM_SIZE, DT_STRING, SHAPE_DIM, TENSOR_DTYPE, TENSOR_SHAPE
from graphcore._core.wire.reader cimport (
    VARINT, bytes_field, message_field, next_bytes, next_varint, number_field, read,
)
from graphcore._core.wire.tensors cimport next_bits, next_text, stored_values


cdef enum:
    LONGEST_VARINT = 10


cdef tuple sizes_in(Span shape):
    cdef int64_t[MAX_ARRAY_RANK] found
    cdef int64_t rank = 0, lowest = 0
    r = read(shape)
    while next_bytes(&r, SHAPE_DIM):
        if rank < MAX_ARRAY_RANK:
            found[rank] = number_field(r.bytes, DIM_SIZE)
            lowest = min(lowest, found[rank])
        rank += 1
    if rank > MAX_ARRAY_RANK:
        raise ValueError(f"The tensor has rank {rank}, but an array's is at most {<int>MAX_ARRAY_RANK}.")
    sizes = PyTuple_New(rank)
    for axis in range(rank):
        size = <object>found[axis]
        Py_INCREF(size)
        PyTuple_SET_ITEM(sizes, axis, size)
    if lowest < 0:
        raise ValueError(f"The tensor's shape {list(sizes)} has an unknown or negative size.")
    return sizes


cdef object element_count(tuple sizes):
    cdef object count = 1
    for size in sizes:
        count *= size
    return count


cdef tuple decode_tensor(Span tensor, int dtype, owner):
    cdef Span shape_proto
    cdef int64_t lengths_end
    if <int32_t>number_field(tensor, TENSOR_DTYPE) != dtype:
        raise ValueError(f"It is declared as {dtype_name(dtype)}, but its tensor has another dtype.")
    cdef Arena arena = Arena.__new__(Arena)
    message_field(tensor, TENSOR_SHAPE, arena, &shape_proto)
    shape = sizes_in(shape_proto)
    count, size = element_count(shape), element_size(dtype)
    stored = stored_values(tensor, dtype_row(dtype).encoding)
    if stored.content.size:
        if dtype_row(dtype) == dtype_row(DT_STRING):
            return shape, unpack_strings(stored.content, count, 0, &lengths_end)
        if stored.content.size != count * size:
            raise ValueError(
                f"A tensor of {dtype_name(dtype)} with shape {list(shape)} needs {count * size} bytes of "
                f"content, but has {stored.content.size}."
            )
        return shape, borrowed_view(stored.content, owner)
    if size:
        # Each listed number takes at least a byte, so a false shape cannot make this large.
        values = PyBytes_FromStringAndSize(NULL, min(count * size, tensor.size * stored.width))
        used = unpack_numbers(tensor, dtype, bytes_span(values))
    else:
        values = []
        while next_text(&stored):
            values.append(bytes_of(stored.text))
        used = len(values)
    listed = used // max(size, 1)
    if size and used % size:
        raise ValueError(f"A {dtype_name(dtype)} tensor lists pairs of numbers, but has {2 * listed + 1}.")
    if listed > count:
        raise ValueError(f"A tensor of shape {list(shape)} has {count} elements, but lists {listed}.")
    return shape, values if used == len(values) else values[:used]


def unpack_numbers_into(memoryview tensor not None, int dtype, memoryview room not None):
    """As `unpack_numbers`, for a writable buffer."""
    return unpack_numbers(view_span(tensor), dtype, view_span(room))


cdef int64_t unpack_numbers(Span tensor, int dtype, Span room) except -1:
    """Writes the listed numbers as an array's bytes, and returns their size. If that exceeds the room,
    the room's content is undefined.
    """
    cdef uint64_t bits = 0
    cdef int64_t size = 0
    row = dtype_row(dtype)
    if row.traits & FLOATING and row.bits == 8:  # These are listed as one string of bytes.
        return copy_to(room, 0, bytes_field(tensor, row.encoding.field))
    cdef bint is_bool = row.traits & BOOL != 0, is_narrow = row.bits < 32
    cdef uint32_t mask = (1 << row.bits) - 1 if is_narrow else 0
    cdef uint32_t lowest = 0 if row.traits & (UNSIGNED | FLOATING) else ~(mask >> 1)
    stored = stored_values(tensor, row.encoding)
    run = &stored.listed.packed
    at, end, width = run.at, run.end, stored.width  # The compiler keeps these copies in registers.
    # Eight bytes without these bits are eight varints, each of which is its own element.
    cdef uint64_t unplain = ~(<uint64_t>0x0101010101010101 * (1 if is_bool else 127))
    cdef bint has_plain_runs = is_bool or row.bits == 8
    while True:
        while has_plain_runs and end - at >= 8 and room.size - size >= 8:
            memcpy(&bits, at, 8)
            if bits & unplain:
                break
            memcpy(<uint8_t*>room.data + size, &bits, 8)
            at, size = at + 8, size + 8
        if end - at < LONGEST_VARINT or not take_varint(&at, &bits):
            run.at = at
            if not next_bits(&stored):
                return size
            at, end, bits = run.at, run.end, stored.bits
            if row.encoding.wire_type != VARINT:  # The rest of a packed run of floats can be copied as it is.
                size = copy_to(room, copy_to(room, size, span(&stored.bits, width)), span(at, end - at))
                at = end
                continue
        if is_bool:
            bits = bits != 0
        elif is_narrow:  # The list holds int32 values, which may be too wide.
            if <uint32_t>bits - lowest > mask:
                raise ValueError(f"The value {<int32_t>bits} does not fit in {dtype_name(dtype)}.")
            bits &= mask
        if room.size - size >= 8:  # A fixed size needs no call. The next number overwrites the excess.
            memcpy(<uint8_t*>room.data + size, &bits, 8)
        else:
            stored.bits = bits
            copy_to(room, size, span(&stored.bits, width))
        size += width


cdef inline bint take_varint(const uint8_t** at, uint64_t* number) noexcept:
    """The longest varint must fit before the end. It stays in place if the bytes are no varint."""
    cdef int i
    number[0] = at[0][0]
    if number[0] < 128:
        at[0] += 1
        return True
    for i in range(1, LONGEST_VARINT):
        # Subtracting one takes away the bit by which the byte before said that more follow.
        number[0] += <uint64_t>at[0][i] - 1 << 7 * i
        if at[0][i] < 128:
            at[0] += i + 1
            return True
    return False


cdef int64_t copy_to(Span room, int64_t start, Span part) noexcept:
    """Copies the part only if it fits, and returns where it would end."""
    if 0 < part.size <= room.size - start:
        memcpy(<uint8_t*>room.data + start, part.data, part.size)
    return start + part.size


cdef list unpack_strings(Span packed, count, int gap, int64_t* lengths_end):
    cdef uint64_t total = 0
    cdef object carried = 0  # This holds what would overflow the total.
    if count > packed.size:
        raise ValueError(f"{packed.size} bytes are too few for {count} strings.")
    r = read(packed)
    for _ in range(<int64_t>count):
        start = r.at - packed.data
        if not next_varint(&r):
            raise ValueError(f"The number at byte {start} has no end.")
        if total + r.number < total:
            carried, total = carried + total, 0
        total += r.number
    if carried + total != r.end - r.at - gap:
        raise ValueError(f"The strings claim {carried + total} bytes, but {r.end - r.at - gap} are there.")
    lengths_end[0] = r.at - packed.data
    text, strings = span(r.at + gap, 0), []
    r = read(span(packed.data, lengths_end[0]))
    while next_varint(&r):
        text = span(text.data + text.size, r.number)
        strings.append(bytes_of(text))
    return strings

"""Decodes a TensorProto of any dtype into Python objects. Values that do not suit it raise ValueError."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.span cimport Span, bytes_of, bytes_span, span
from graphcore._core.ops.dtypes cimport BOOL, FLOATING, UNSIGNED, dtype_name, dtype_row, element_size
from graphcore._core.wire.fields cimport DIM_SIZE, DT_STRING, SHAPE_DIM, TENSOR_DTYPE, TENSOR_SHAPE
from graphcore._core.wire.reader cimport (
    VARINT, bytes_field, message_field, next_bytes, next_varint, number_field, read,
)
from graphcore._core.wire.tensors cimport Stored, next_bits, next_text, stored_values
from graphcore._core.wire.writer cimport Writer

from math import prod

MAX_RANK = 64  # This is numpy's limit.


def shape_sizes(bytes shape not None):
    """Returns the sizes in a serialised TensorShapeProto, if an array could have them."""
    sizes = []
    r = read(bytes_span(shape))
    while next_bytes(&r, SHAPE_DIM):
        sizes.append(number_field(r.bytes, DIM_SIZE))
    if len(sizes) > MAX_RANK:
        raise ValueError(f"The tensor has rank {len(sizes)}, but an array's is at most {MAX_RANK}.")
    if sizes and min(sizes) < 0:
        raise ValueError(f"The tensor's shape {sizes} has an unknown or negative size.")
    return tuple(sizes)


def decode_tensor(memoryview tensor not None, int dtype):
    """Returns the shape and the stored values, which may be fewer than the shape holds.

    Strings come as a list. Numbers come as the bytes of an array, which are a view of `tensor` if possible.
    """
    cdef Span shape_proto, whole = view_span(tensor)
    if <int32_t>number_field(whole, TENSOR_DTYPE) != dtype:
        raise ValueError(f"It is declared as {dtype_name(dtype)}, but its tensor has another dtype.")
    arena = Arena()
    message_field(whole, TENSOR_SHAPE, arena, &shape_proto)
    shape = shape_sizes(bytes_of(shape_proto))
    count, size = prod(shape), element_size(dtype)
    stored = stored_values(whole, dtype_row(dtype).encoding)
    if stored.content.size:
        content = tensor[stored.content.data - whole.data:][:stored.content.size]
        if dtype_row(dtype) == dtype_row(DT_STRING):
            return shape, unpack_strings(content, count, 0)[0]
        if len(content) != count * size:
            raise ValueError(
                f"A tensor of {dtype_name(dtype)} with shape {list(shape)} needs {count * size} bytes of "
                f"content, but has {len(content)}."
            )
        return shape, content
    if size:
        values = listed_numbers(whole, &stored, dtype)
    else:
        values = []
        while next_text(&stored):
            values.append(bytes_of(stored.text))
    listed, odd = divmod(len(values), size or 1)
    if odd:
        raise ValueError(f"A {dtype_name(dtype)} tensor lists pairs of numbers, but has {2 * listed + 1}.")
    if listed > count:
        raise ValueError(f"A tensor of shape {list(shape)} has {count} elements, but lists {listed}.")
    return shape, values


cdef object listed_numbers(Span tensor, Stored* stored, int dtype):
    cdef uint64_t bits
    cdef int lowest
    row, out = dtype_row(dtype), Writer()
    if row.traits & FLOATING and row.bits == 8:  # These are listed as one string of bytes.
        return bytes_of(bytes_field(tensor, row.encoding.field))
    while next_bits(stored):
        bits = stored.bits
        if row.traits & BOOL:
            bits = bits != 0
        elif row.bits < 32:  # The list holds int32 values, which may be too wide.
            lowest = 0 if row.traits & (UNSIGNED | FLOATING) else -(1 << row.bits - 1)
            if not lowest <= <int32_t>bits < lowest + (1 << row.bits):
                raise ValueError(f"The value {<int32_t>bits} does not fit in {dtype_name(dtype)}.")
            bits &= (1 << row.bits) - 1
        out.raw(span(&bits, stored.width))
        if row.encoding.wire_type != VARINT:  # The rest of a packed run of floats can be copied as it is.
            run = &stored.listed.packed
            out.raw(span(run.at, run.end - run.at))
            run.at = run.end
    return bytes_of(out.written())


def unpack_strings(memoryview packed not None, count, int gap):
    """Splits `count` lengths, `gap` other bytes and then the text. Returns the strings, and where the gap is.

    Tensors and checkpoints both store strings in this way.
    """
    whole, lengths = view_span(packed), []
    if count > whole.size:
        raise ValueError(f"{whole.size} bytes are too few for {count} strings.")
    r = read(whole)
    for _ in range(<int64_t>count):
        start = r.at - whole.data
        if not next_varint(&r):
            raise ValueError(f"The number at byte {start} has no end.")
        lengths.append(r.number)
    if sum(lengths) != r.end - r.at - gap:
        raise ValueError(f"The strings claim {sum(lengths)} bytes, but {r.end - r.at - gap} are there.")
    text, strings = span(r.at + gap, 0), []
    for length in lengths:
        text = span(text.data + text.size, length)
        strings.append(bytes_of(text))
    return strings, r.at - whole.data

"""Decodes a TensorProto into a numpy array."""

from libc.string cimport memcpy

from graphcore._core.base.span cimport bytes_span
from graphcore._core.ops.dtypes cimport COMPLEX, FLOATING, UNSIGNED, DTypeRow, dtype_row
from graphcore._core.ops.tensor_values cimport decode_tensor, element_count, sizes_in
from graphcore._core.tensors.arrays cimport memory_of, numpy, numpy_dtype, string_array
from graphcore._core.tensors.huge_pages cimport call_with_huge_pages
from graphcore._core.views.dtype cimport as_dtype, dtype_of
from graphcore._core.wire.fields cimport TENSOR_FLOAT8S, TENSOR_HALVES, TENSOR_INTS, base_dtype

from graphcore._core.base.limits import MAX_FILLED_BYTES

cdef Py_ssize_t SHORT_LIST = 64  # Up to this length, decoding costs less than a call of numpy.
cdef set tensor_classes = set()  # The classes of TensorProto that have been met: ours and TensorFlow's.


def make_ndarray(tensor):
    """A new array with the values of a TensorProto of either library.

    Raises ValueError if the values do not suit the shape or the dtype, and TypeError for a dtype
    that numpy cannot hold.
    """
    if not is_tensor_proto(tensor):
        raise TypeError(f"Expected a TensorProto, not a {type(tensor).__name__}.")
    dtype = as_dtype(tensor.dtype)
    # Serialising a message would copy its weights twice more, so values that are stored whole skip that.
    content = tensor.tensor_content
    if content:
        shape = array_shape(tensor.tensor_shape)
        if len(content) == element_count(shape) * dtype.size:
            return to_array(content, dtype, shape, True)
    elif (listed := long_list(tensor, dtype)) is not None:
        array = call_with_huge_pages(copy_list, (listed, dtype, array_shape(tensor.tensor_shape)))
        if array is not None:
            return array
    serialised = tensor.SerializeToString()
    return read_tensor(bytes_span(serialised), dtype, serialised, True)


cdef object long_list(tensor, DType dtype):
    """Gives the repeated field that lists the values, or None if it is short."""
    field = dtype_row(dtype.as_datatype_enum).encoding.field
    if not field or field == TENSOR_FLOAT8S:  # The values of an 8-bit float are listed as one string.
        return None
    listed = getattr(tensor, tensor.DESCRIPTOR.fields_by_number[field].name)
    return listed if len(listed) > SHORT_LIST else None


def copy_list(listed, DType dtype not None, tuple shape not None):
    """Gives None if the list does not suit the dtype or the shape, so that the decoder names the fault."""
    np, element, count = numpy(), numpy_dtype(dtype), element_count(shape)
    row = dtype_row(dtype.as_datatype_enum)
    parts = 2 if row.traits & COMPLEX else 1
    if len(listed) % parts or len(listed) > parts * count:
        return None
    if row.traits & COMPLEX:
        values = np.array(listed, f"f{row.encoding.width}").view(element)
    elif row.encoding.field in (TENSOR_INTS, TENSOR_HALVES):
        values = np.array(listed, np.int32)
        if row.bits < 32:
            values = narrowed(values, row)
            if values is None:
                return None
        values = values.view(element)
    else:
        values = np.array(listed, element)
    return fill(values, dtype, shape, count)


cdef object narrowed(numbers, const DTypeRow* row):
    """Gives the low bits of each int32, or None if one of them does not fit."""
    cdef int lowest = 0 if row.traits & (UNSIGNED | FLOATING) else -(1 << row.bits - 1)
    if numbers.min() < lowest or numbers.max() >= lowest + (1 << row.bits):
        return None
    low_bits = numbers.astype(f"u{row.encoding.width}")
    if row.bits < 8:
        low_bits &= (1 << row.bits) - 1
    return low_bits


cdef bint is_tensor_proto(value) except -1:
    if type(value) in tensor_classes:
        return True
    if not hasattr(value, "DESCRIPTOR"):
        return False
    from graphcore.messages import is_message

    if is_message(value, "TensorProto"):
        tensor_classes.add(type(value))
    return type(value) in tensor_classes


cpdef tuple array_shape(shape):
    """The sizes in a stored tensor's TensorShapeProto; ValueError unless an array could have them."""
    serialised = shape.SerializeToString()
    return sizes_in(bytes_span(serialised))


cdef object read_tensor(Span tensor, DType dtype, owner, bint copies):
    numpy_dtype(dtype)  # This refuses a dtype that has no numpy form.
    shape, stored = decode_tensor(tensor, dtype.as_datatype_enum, owner)
    return to_array(stored, dtype, shape, copies)


cdef object to_array(stored, DType dtype, tuple shape, bint copies):
    np, element, count = numpy(), numpy_dtype(dtype), element_count(shape)
    if isinstance(stored, list):
        array = fill(string_array(stored), dtype, shape, count)
    elif len(stored) != count * dtype.size:
        array = fill(np.frombuffer(stored, element), dtype, shape, count)
    elif copies:
        array = np.empty(shape, element)
        memcpy(<void*>memory_of(array).data, memory_of(stored).data, len(stored))
    else:
        return np.ndarray(shape, element, stored)  # It is read-only, as its buffer is.
    if not copies:
        array.setflags(False)
    return array


cdef object fill(values, DType dtype, tuple shape, count):
    listed = len(values)
    if listed == count:
        return values.reshape(shape)
    if count * values.itemsize > MAX_FILLED_BYTES:
        name = dtype_of(base_dtype(dtype.as_datatype_enum)).name
        raise ValueError(
            f"A tensor of {name} that lists {listed} values claims the shape {list(shape)}. "
            f"Filling it would take {count * values.itemsize} bytes; the limit is {MAX_FILLED_BYTES}."
        )
    if not listed and dtype.size:
        return numpy().zeros(shape, values.dtype)
    filled = numpy().empty(count, values.dtype)
    filled[:listed] = values
    filled[listed:] = values[-1:] if listed else b""
    return filled.reshape(shape)

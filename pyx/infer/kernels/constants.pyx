"""Kernels of the ops whose value is stored, or is their input's."""

from libc.stdint cimport int64_t, uint64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport Dim, known
from graphcore._core.infer.folder cimport (
    NOTHING, OPERANDS, PARTIAL_OPERANDS, Folder, holds_dims, holds_reals, register_kernel,
)
from graphcore._core.infer.frame cimport Value
from graphcore._core.infer.kernels.items cimport element_size, item_from_bits
from graphcore._core.wire.attrs cimport TENSOR_KIND
from graphcore._core.wire.fields cimport (
    DT_BOOL, DT_DOUBLE, DT_FLOAT, DT_INT64, DT_STRING, DT_UINT32, DT_UINT64, TENSOR_BOOLS, TENSOR_CONTENT,
    TENSOR_DOUBLES, TENSOR_DTYPE, TENSOR_FLOATS, TENSOR_INT64S, TENSOR_INTS, TENSOR_STRINGS, TENSOR_UINT32S,
    TENSOR_UINT64S,
)
from graphcore._core.wire.reader cimport (
    BYTES, FIXED32, FIXED64, VARINT, bytes_field, holds, next_field, next_number, number_field, read,
    repeated,
)


cdef int list_field(int dtype) noexcept nogil:
    return (
        TENSOR_FLOATS if dtype == DT_FLOAT
        else TENSOR_DOUBLES if dtype == DT_DOUBLE
        else TENSOR_INT64S if dtype == DT_INT64
        else TENSOR_BOOLS if dtype == DT_BOOL
        else TENSOR_UINT32S if dtype == DT_UINT32
        else TENSOR_UINT64S if dtype == DT_UINT64
        else TENSOR_INTS
    )


cdef int read_content(Span content, Value* value) except -1 nogil:
    cdef uint64_t bits
    width = element_size(value.dtype)
    if content.size != <int64_t>value.count * width:
        fail("its content does not fit its shape")
    for i in range(value.count):
        bits = 0
        for byte in range(width):
            bits |= <uint64_t>content.data[i * width + byte] << 8 * byte
        value.items[i] = item_from_bits(value.dtype, bits)
    return value.count


cdef int read_numbers(Span tensor, Value* value) noexcept nogil:
    cdef int count = 0
    wire_type = FIXED32 if value.dtype == DT_FLOAT else FIXED64 if value.dtype == DT_DOUBLE else VARINT
    numbers = repeated(tensor, list_field(value.dtype), wire_type)
    while count < value.count and next_number(&numbers):
        value.items[count] = item_from_bits(value.dtype, numbers.number)
        count += 1
    return count


cdef int read_strings(Folder f, Span tensor, Value* value) except -1 nogil:
    cdef int count = 0
    spans = <Span*>f.scratch(value.count * sizeof(Span))
    r = read(tensor)
    while count < value.count and next_field(&r):
        if holds(&r, TENSOR_STRINGS, BYTES):
            spans[count] = r.bytes
            value.items[count] = <int64_t>&spans[count]
            count += 1
    if count == 0 and value.count:
        spans[0] = Span(tensor.data, 0)
        value.items[0], count = <int64_t>spans, 1
    return count


cdef int constant(Folder f) except -1 nogil:
    tensor = f.single_attr("value", TENSOR_KIND).spans[0]
    stored = f.constant_attr("value")
    dtype = f.output_dtype(0)
    if stored.value == NULL:
        if number_field(tensor, TENSOR_DTYPE) != dtype:
            return 0
        content = bytes_field(tensor, TENSOR_CONTENT)
        if not (holds_dims(dtype) or holds_reals(dtype) or (dtype == DT_STRING and not content.size)):
            return 0
        value = f.new_value(dtype, stored.shape)
        if dtype == DT_STRING:
            count = read_strings(f, tensor, value)
        else:
            count = read_content(content, value) if content.size else read_numbers(tensor, value)
        for i in range(count, value.count):  # a short list goes on with its last item
            value.items[i] = value.items[count - 1] if count else 0
        for i in range(value.count):
            if not known(<Dim>value.items[i]) or (dtype == DT_UINT64 and value.items[i] < 0):
                return 0
        f.seal(value)
        stored.value = value
    return f.forward(0, stored.value) if stored.value.dtype == dtype else 0


cdef int identity(Folder f) except -1 nogil:
    for i in range(f.num_outputs):
        f.forward(i, f.operand(i))
    return 0


cdef int switch(Folder f) except -1 nogil:
    """An output that has any value has the input's, but TensorFlow finds only the one that is taken."""
    taken = f.operand(1)
    for port in range(f.num_outputs):
        if f.symbolic or (f.operand(0).complete and taken.ints.count == 1 and taken.items[0] == port):
            f.forward(port, f.operand(0))
    return 0


register_kernel(constant, "Const HostConst", NOTHING)
register_kernel(identity, "Identity IdentityN Snapshot StopGradient PreventGradient DebugGradientIdentity")
register_kernel(identity, "Enter Exit NextIteration LoopCond", OPERANDS, True)
register_kernel(
    identity, "CheckNumerics CheckNumericsV2 DeepCopy GuaranteeConst Print", PARTIAL_OPERANDS, True
)
register_kernel(switch, "Switch", PARTIAL_OPERANDS)

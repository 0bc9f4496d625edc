"""Kernels of the ops whose value is stored, or is their input's."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport Dim, known
from graphcore._core.infer.folder cimport (
    NOTHING, OPERANDS, PARTIAL_OPERANDS, Folder, holds_dims, holds_reals, register_kernel,
)
from graphcore._core.infer.frame cimport Value
from graphcore._core.infer.kernels.items cimport item_from_bits
from graphcore._core.ops.dtypes cimport dtype_row
from graphcore._core.wire.attrs cimport TENSOR_KIND
from graphcore._core.wire.fields cimport DT_STRING, DT_UINT64, TENSOR_DTYPE
from graphcore._core.wire.reader cimport number_field
from graphcore._core.wire.tensors cimport Stored, next_bits, next_text, stored_values


cdef int read_items(Folder f, Stored* stored, Value* value) except -1 nogil:
    """Fills the value. A cursor that has run out keeps its last item, which thus repeats."""
    if stored.content.size and stored.content.size != <int64_t>value.count * stored.width:
        fail("its content does not fit its shape")
    if value.dtype == DT_STRING:
        spans = <Span*>f.scratch(value.count * sizeof(Span))
        for i in range(value.count):
            next_text(stored)
            spans[i], value.items[i] = stored.text, <int64_t>&spans[i]
    else:
        for i in range(value.count):
            next_bits(stored)
            value.items[i] = item_from_bits(value.dtype, stored.bits)
    return 0


cdef int constant(Folder f) except -1 nogil:
    cached = f.constant_attr()
    dtype = f.output_dtype(0)
    if cached.value == NULL:
        tensor = f.single_attr("value", TENSOR_KIND).spans[0]
        if number_field(tensor, TENSOR_DTYPE) != dtype:
            return 0
        stored = stored_values(tensor, dtype_row(dtype).encoding)
        if not (holds_dims(dtype) or holds_reals(dtype) or (dtype == DT_STRING and not stored.content.size)):
            return 0
        value = f.new_value(dtype, cached.shape)
        read_items(f, &stored, value)
        for i in range(value.count):
            if not known(<Dim>value.items[i]) or (dtype == DT_UINT64 and value.items[i] < 0):
                return 0
        f.seal(value)
        cached.value = value
    return f.forward(0, cached.value) if cached.value.dtype == dtype else 0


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

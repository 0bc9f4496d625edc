"""Serialises stored values as Const nodes. Weights are read straight into their place."""

from libc.string cimport memcpy

from graphcore._core.base.buffers cimport Block
from graphcore._core.base.span cimport bytes_of, bytes_span, literal, text_span
from graphcore._core.ops.tensor_values cimport element_count
from graphcore._core.tensors.writing cimport tensor_bytes, write_dtype_and_shape
from graphcore._core.wire.attrs cimport TENSOR_KIND, TYPE_KIND
from graphcore._core.wire.fields cimport (
    ENTRY_KEY, ENTRY_VALUE, GRAPH_NODE, NODE_ATTR, NODE_DEVICE, NODE_INPUT, NODE_NAME, NODE_OP,
    TENSOR_CONTENT,
)
from graphcore._core.wire.writer cimport varint_size


def constants_as_graph_def(list constants not None):
    """Each constant is a name, a device, the names of its control inputs, and a StoredValue."""
    cdef int64_t at = 0
    cdef bytes head
    cdef Writer attr = Writer(), node = Writer(), out = Writer()
    heads = [head_of(constant, attr, node, out) for constant in constants]
    cdef Block block = Block(sum([len(head) + size for head, size in heads]))
    whole = memoryview(block)
    for i, (head, size) in enumerate(heads):
        memcpy(block.data + at, <const char*>head, len(head))
        at += len(head) + size
        if size:
            constants[i][3].read_into(whole[at - size:at])
    return whole.toreadonly()


cdef tuple head_of(tuple constant, Writer attr, Writer node, Writer out):
    """Serialises a constant as a field of a GraphDef, up to its raw content, whose size it also returns.

    The writers are scratch space.
    """
    name, device, controls, value = constant
    attr.size = node.size = out.size = 0
    size = write_value_head(attr, value.dtype, value.shape, value.read)
    write_node_start(node, name, device, controls, value.dtype)
    node.field_head(NODE_ATTR, attr.size + size)
    out.field_head(GRAPH_NODE, node.size + attr.size + size)
    out.raw(node.written())
    out.raw(attr.written())
    return bytes_of(out.written()), size


cdef int64_t write_value_head(Writer out, DType dtype, tuple shape, read) except -1:
    cdef Writer tensor = Writer()
    count = element_count(shape)
    size = count * dtype.size if count > 1 else 0
    if size >> 62:
        raise MemoryError(f"cannot allocate {size} bytes")
    if size:
        write_dtype_and_shape(tensor, dtype, shape)
        tensor.field_head(TENSOR_CONTENT, size)
    else:  # Strings and single numbers are listed, as other runtimes expect.
        listed, _ = tensor_bytes(read(), dtype)
        tensor.raw(bytes_span(listed))
    cdef int64_t tensor_size = tensor.size + size
    out.bytes_field(ENTRY_KEY, literal("value"))
    out.field_head(ENTRY_VALUE, field_size(tensor_size))
    out.field_head(TENSOR_KIND, tensor_size)
    out.raw(tensor.written())
    return size


cdef int write_node_start(Writer node, str name, str device, controls, DType dtype) except -1:
    node.bytes_field(NODE_NAME, text_span(name))
    node.bytes_field(NODE_OP, literal("Const"))
    for control in controls:
        spelled = f"^{control}"
        node.bytes_field(NODE_INPUT, text_span(spelled))
    if device:
        node.bytes_field(NODE_DEVICE, text_span(device))
    attr = node.begin(NODE_ATTR)
    node.bytes_field(ENTRY_KEY, literal("dtype"))
    value = node.begin(ENTRY_VALUE)
    node.number_field(TYPE_KIND, dtype.as_datatype_enum)
    node.end(value)
    return node.end(attr)


cdef inline int64_t field_size(int64_t size) noexcept:
    return 1 + varint_size(size) + size

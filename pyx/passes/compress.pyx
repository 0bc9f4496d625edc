"""Finds the large float constants, and puts narrower ones in their place, behind ops that restore them."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport text_of
from graphcore._core.ir.attrs cimport given_attr, number_attr, remove_attr, set_dtype, set_value
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ir.rows cimport data_edge
from graphcore._core.ir.walks cimport list_readers
from graphcore._core.ops.tensor_values cimport decode_tensor
from graphcore._core.passes.edits cimport add_helper, swap_op
from graphcore._core.wire.attrs cimport TENSOR_KIND
from graphcore._core.wire.fields cimport (
    DIM_SIZE, DT_BFLOAT16, DT_DOUBLE, DT_FLOAT, DT_HALF, DT_INT8, SHAPE_DIM, TENSOR_CONTENT, TENSOR_DTYPE,
    TENSOR_SHAPE,
)
from graphcore._core.wire.writer cimport Writer


@cython.final
cdef class Weight:
    """A Const of a graph or of a function's body."""

    cdef IrGraph graph
    cdef int32_t node
    cdef readonly str function, name  # The function is None for a node of the graph itself.
    cdef readonly int dtype

    def read(self):
        """Gives the shape and the bytes of the stored values, which may be fewer than the shape holds."""
        value = given_attr(self.graph, self.node, "value", TENSOR_KIND)
        return decode_tensor(value.spans[0], self.dtype, self.graph)

    def replace(self, bytes label, int dtype, values, scales):
        """Makes the node a Cast of the values, times the scales unless those are None. Both are arrays."""
        graph, node = self.graph, self.node
        source = self.add_constant(label, dtype, values)
        cast = node if scales is None else add_helper(graph, node, b"unscaled", "Cast")
        factor = None if scales is None else self.add_constant(b"scale", self.dtype, scales)
        remove_attr(graph, node, "value")
        remove_attr(graph, node, "dtype")
        graph.keep_inputs(node, 0)
        swap_op(graph, node, "Cast" if scales is None else "Mul")
        graph.add_input(cast, data_edge(source, 0))
        set_dtype(graph, cast, "SrcT", dtype)
        set_dtype(graph, cast, "DstT", self.dtype)
        if scales is not None:
            graph.add_input(node, data_edge(cast, 0))
            graph.add_input(node, data_edge(factor, 0))
            set_dtype(graph, node, "T", self.dtype)

    cdef int32_t add_constant(self, bytes label, int dtype, array) except -1:
        """The constant takes the weight's control inputs, which may keep it in a loop or a branch."""
        graph, out = self.graph, Writer()
        constant = add_helper(graph, self.node, label, "Const")
        for i in range(graph.nodes[self.node].num_inputs):
            graph.add_input(constant, graph.input(self.node, i))
        tensor = out.begin(TENSOR_KIND)
        out.number_field(TENSOR_DTYPE, dtype)
        shape = out.begin(TENSOR_SHAPE)
        for size in array.shape:
            dim = out.begin(SHAPE_DIM)
            out.number_field(DIM_SIZE, size)
            out.end(dim)
        out.end(shape)
        content = memoryview(array.ravel().view("u1"))
        out.bytes_field(TENSOR_CONTENT, view_span(content))
        out.end(tensor)
        set_dtype(graph, constant, "dtype", dtype)
        set_value(graph, constant, "value", out.written())
        return constant


cdef bint is_scale(IrGraph graph, int32_t node) except -1:
    """Tells whether a constant restores a weight that is already compressed."""
    cdef Rows[int32_t] readers
    list_readers(graph, data_edge(node, 0), &readers)
    if readers.count != 1 or not graph.is_op(readers[0], "Mul"):
        return False
    other = graph.source(readers[0], 0)
    if not graph.is_op(other, "Cast") or number_attr(graph, other, "SrcT") != DT_INT8:
        return False
    return graph.nodes[other].num_data == 1 and graph.is_op(graph.source(other, 0), "Const")


cdef list weights_in(IrGraph graph, str function, Py_ssize_t least_bytes):
    cdef Weight weight
    found = []
    for node in range(graph.nodes.count):
        if not graph.is_operation(node) or not graph.is_op(node, "Const") or graph.nodes[node].num_data:
            continue
        value, dtype = given_attr(graph, node, "value", TENSOR_KIND), number_attr(graph, node, "dtype")
        if value == NULL or value.is_list or value.spans[0].size < least_bytes:
            continue
        if dtype in (DT_FLOAT, DT_DOUBLE, DT_HALF, DT_BFLOAT16) and not is_scale(graph, node):
            weight = Weight()
            weight.graph, weight.node, weight.dtype = graph, node, dtype
            weight.function, weight.name = function, graph.node_name(node)
            found.append(weight)
    return found


def replace_weights(Module module not None, Py_ssize_t least_bytes, visit):
    """Calls `visit` with each float constant that is stored in so many bytes. It says if it replaced it."""
    cdef Body body
    for weight in weights_in(module.graph, None, least_bytes):
        visit(weight)
    for function in module.function_ids():
        body = module.body_of(function)
        if any([visit(weight) for weight in weights_in(body, text_of(body.name), least_bytes)]):
            module.store(body)

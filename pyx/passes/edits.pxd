"""Small edits that several passes make."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport Edge
from graphcore._core.ir.walks cimport NodeSet


cdef int swap_op(IrGraph graph, int32_t node, const char* op) except -1  # The node keeps its attrs.
cdef int change_op(IrGraph graph, int32_t node, const char* op) except -1  # Only recorded shapes stay.
cdef int select_inputs(IrGraph graph, int32_t node, indices) except -1  # It keeps its control inputs too.
cdef int remove_control_edges(NodeSet sources) except -1
cdef int set_scalar(IrGraph graph, int32_t node, int dtype, int64_t value) except -1  # of a Const
cdef int32_t put_node(IrGraph graph, bytes node_def) except -1  # as `put_nodes` does

# Each adds a node on the device of `owner`, and named in its scope.
cdef int32_t add_helper(IrGraph graph, int32_t owner, bytes name, const char* op) except -1
cdef int32_t add_identity(IrGraph graph, int32_t owner, bytes name, Edge source, int dtype) except -1
cdef int32_t add_scalar(IrGraph graph, int32_t owner, bytes name, int dtype, int64_t value) except -1

cimport cython
from libc.stdint cimport int32_t, uint8_t

from graphcore._core.base.names cimport NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, span
from graphcore._core.wire.attrs cimport AttrTable


cdef enum:
    CONTROL = -1  # the port of a control input

cdef enum:  # These flags describe the attrs of a scanned node.
    HAS_HINTS = 1
    HAS_EMPTY_ATTR = 2
    HAS_SHARED_NAME = 4  # It names a loop frame or a resource.

cdef enum:  # These flags describe its name and inputs.
    HAS_INVALID_NAME = 1
    HAS_DATA_AFTER_CONTROL = 2
    HAS_UNFOUND_INPUT = 4  # The scan has left the source of an input to the resolver.
    READS_AHEAD = 8  # Some input may not come from an earlier node.


cdef struct Input:
    const uint8_t* name  # of the node, without ^ or port
    int32_t name_size
    int32_t port
    int32_t source  # a scanned node; `read_graph` finds earlier ones, and a resolver the rest
    int32_t port_size  # of the ":1" that follows the name; 0 if it is left out


cdef struct Wiring:  # A scanned node's inputs are a run of Scan.inputs.
    int32_t first_input
    int32_t num_inputs  # data and control
    int32_t num_data
    int32_t flags


cdef struct AttrRun:  # Nodes whose attrs agree byte for byte share one run of AttrTable.lists.
    int32_t first
    int32_t count  # No key comes twice. The hints come last, where dropping them takes no copy.
    int32_t flags
    int32_t colocation  # It is the attr `_class`, or ABSENT.


cdef struct ScannedNode:
    AttrRun attrs
    int32_t attr_set  # id in Scan.attr_sets, or ABSENT if the attrs are long or mixed with other fields
    int32_t op  # id in Scan.ops
    int32_t device  # id in Scan.devices; 0 is none
    int32_t extras  # index of Scan.extras, or ABSENT


@cython.final
cdef class Scan:
    # The nodes of a GraphDef or FunctionDef, found in one pass. It needs no op definitions.
    cdef AttrTable attrs
    cdef Rows[ScannedNode] nodes
    cdef Rows[Wiring] wirings  # by node
    cdef Rows[Input] inputs
    cdef Rows[Span] extras  # These NodeDefs have debug info, a full type, or fields of a later release.
    cdef NameMap names  # ids are indices of `nodes`
    cdef Rows[int32_t] repeats  # nodes whose name an earlier node has
    cdef NameMap ops
    cdef NameMap devices
    cdef Span library
    cdef Span versions
    cdef Span debug_info
    cdef NameMap attr_set_bytes  # ids are indices of `attr_sets`
    cdef Rows[AttrRun] attr_sets
    cdef int32_t attr_flags  # It has the flags that any node's attrs have.
    # Two scans share a large graph. One reads the names and inputs, and the other checks and reads the rest.
    cdef bint skips_names, skips_rest, is_cancelled
    cdef Rows[int32_t] key_positions  # where in AttrTable.lists each key was last seen

    cdef int read_graph(self, Span graph_def) except -1 nogil
    cdef int read_function(self, Span function_def) except -1 nogil
    cdef int read_node(self, Span node_def) except -1 nogil
    cdef int finish(self) except -1 nogil


cdef Input parse_input(Span text) noexcept nogil
cdef bint is_valid_name(Span name, bint may_be_private) noexcept nogil


cdef inline Span source_name(const Input* input) noexcept nogil:
    return span(input.name, input.name_size)

from libc.stdint cimport int32_t, uint8_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.names cimport Key, NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.importer.name_index cimport NameIndex
from graphcore._core.importer.scan_order cimport Order
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.infer.refiner cimport Refiner
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.module cimport Module
from graphcore._core.ops.catalog cimport Catalog, Signature
from graphcore._core.ops.definition cimport Op
from graphcore._core.wire.attrs cimport AttrTable
from graphcore._core.wire.scan cimport Scan
from graphcore._core.wire.writer cimport Writer


cdef enum:
    FIRST_MAPPING = -2  # as the source of an input; further mappings count down from here


cdef struct Mapping:  # an entry of the input map
    int32_t key_node  # a scanned node, or ABSENT
    int32_t key_port
    int32_t node  # of the graph
    int32_t port  # CONTROL for a control input; checked only where it is read
    bint spells_port
    bint is_read


cdef struct Colocation:  # what a `_class` attr comes to in this import
    int32_t attr  # with the names that the nodes have in the graph; ABSENT until the attr has been followed
    int32_t first_group  # index of Job.group_nodes; ABSENT for an attr that an earlier import brought
    int32_t only_node  # the scanned node that all its groups name, or ABSENT
    bint names_any


cdef struct BackEdge:  # one that is still open
    int32_t reader  # a scanned node
    int32_t input  # index of Scan.inputs


ctypedef int (*Step)(Job job, int32_t node) except -1 nogil


cdef class Job:
    # The state of one import, which the importer's modules share.
    cdef Workspace graph
    cdef Module module
    cdef IrGraph ir
    cdef Catalog catalog
    cdef AttrTable attrs
    cdef Refiner refiner
    cdef NameIndex taken
    cdef Scan scan
    cdef Order order
    cdef Writer text
    cdef Arena scratch
    cdef int32_t first_node  # of those that it adds
    cdef int32_t first_attr  # likewise
    cdef int32_t producer  # the GraphDef's own

    # Options, as ImportGraphDefOptions has them:
    cdef Span prefix  # empty, or ends with a slash
    cdef public bint uniquify_names, uniquify_prefix, skip_mapped_nodes, validate_shape
    cdef public bint validate_colocation_constraints
    cdef Rows[int32_t] controls
    # Options for the facade:
    cdef public bint lenient  # opens unknown ops, names with a leading underscore and stale hints
    cdef public bint ignores_hints
    cdef public bint follows_python  # empty attrs take defaults; colocation sets devices; controls go to all
    cdef public list faults  # if not None, faults go here as (kind, node name, error), and the job goes on

    cdef Rows[const Op*] ops  # by scanned op; NULL until needed
    cdef Rows[const Signature*] signatures  # the last one found for each of the scan's attr sets, or NULL
    cdef Rows[int32_t] devices  # ids in the graph, by scanned device
    cdef Rows[Key] names  # by scanned node; empty if none changes
    cdef NameMap own_scopes  # these three of the GraphDef, once a name clashes
    cdef NameMap own_shared_names
    cdef NameMap renamed_shared_names  # keyed by attr entry
    cdef Rows[int32_t] shared_name_attrs  # by id in renamed_shared_names
    cdef NameMap mapped_nodes
    cdef NameMap mapping_keys  # (id in mapped_nodes, port); ids are indices of `mappings`
    cdef Rows[Mapping] mappings
    cdef Rows[BackEdge] back_edges
    cdef BackEdge closing
    cdef Rows[int32_t] outputs_read  # by scanned node, once one is opaque
    cdef list tensors_read  # names, beside those that nodes read
    cdef Rows[Colocation] colocations  # by attr id less first_attr
    cdef Rows[int32_t] group_nodes  # Each group of those attrs names this scanned node, or ABSENT.
    cdef Rows[int32_t] colocated  # nodes of the graph that take another's device
    cdef Rows[Shape] hint_shapes  # by attr id less first_attr
    cdef Rows[uint8_t] stale_hints  # by scanned node, as far as the last one whose hints are in doubt
    cdef Rows[uint8_t] narrowing  # by scanned node: its hints told more than inference; empty if none did
    cdef readonly bint narrowed  # by some hint
    cdef readonly const char* stage  # the kind of fault that a refusal now would be

    cdef inline Key final_name(self, int32_t node) noexcept nogil:
        return self.names[node] if self.names.count else self.scan.names.keys[node]

    cdef inline int attempt(self, Step step, int32_t node) except -1 nogil:
        """Runs a step and names the node in its refusal. Gives 1 if that was collected rather than raised."""
        return 0 if (<UncheckedStep>step)(self, node) != -1 else self.report(node)

    cdef int report(self, int32_t node) except -1 with gil  # the pending exception; node may be ABSENT


ctypedef int (*UncheckedStep)(Job job, int32_t node) noexcept nogil

"""A GraphDef, or one function's body, laid open for editing. It needs no op definitions.

    draft = Draft(graph_def)   # bytes that will not change; rows point into them
    ...                        # edit with the methods here, and with `rewiring`, `reach` and `functions`
    written(draft)             # of `writing`: the new GraphDef

A node's id never changes: the source's nodes come first, in order, and a dropped node keeps its row.
Weights stay spans of the source until they are written. After an error, throw the draft away.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport abort

from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.rows cimport SANITIZED, Rows
from graphcore._core.base.span cimport Span, spells
from graphcore._core.ops.library cimport Library
from graphcore._core.wire.attrs cimport Attr, AttrTable
from graphcore._core.wire.scan cimport CONTROL, Input, Scan


cdef enum:  # flags of a node
    DROPPED = 1
    MISSING = 2  # stands for a name that is read, but that no node has
    ARGUMENT = 4  # of a function
    RETURN = 8  # a function's result, named after it. It has one input: data, or control for a control output
    NOT_WRITTEN = DROPPED | MISSING | ARGUMENT | RETURN
    CHANGED = 16  # so that its source bytes no longer serve; set it after writing to a row by hand
    RENAMED = 32
    COLOCATED = 64  # it may have a `_class` attr


cdef struct Wire:  # a tensor, or with the port CONTROL a node as a control input
    int32_t node
    int32_t port
    int32_t output  # in a body, the "out" of "node:out:0", as an id in Draft.output_names; else ABSENT
    bint spells_port  # "a:0" rather than "a". In a body, a wire without it stands for a whole list


cdef struct DraftNode:
    Span name
    Span op
    Span device
    Span source  # the NodeDef that it came from, if any; its debug info and unknown fields are kept
    int32_t first_input  # a run of Draft.wires: data, then control
    int32_t num_inputs
    int32_t num_data
    int32_t room  # of that run
    int32_t first_attr  # a run of AttrTable.lists that no other node shares
    int32_t num_attrs
    int32_t flags


cdef inline Wire tensor_wire(int32_t node, int32_t port) noexcept nogil:
    return Wire(node, port, ABSENT, False)


cdef inline Wire control_wire(int32_t node) noexcept nogil:
    return Wire(node, CONTROL, ABSENT, False)


@cython.final
cdef class Draft:
    # A method holds the spans that it is given, unless it says otherwise; `attrs.arena.keep` copies one.
    cdef AttrTable attrs  # a graph and its bodies share these three
    cdef Library library  # empty until `functions.open_library`
    cdef list owners  # of the bytes that spans point into
    cdef Rows[DraftNode] nodes
    cdef Rows[Wire] wires
    cdef NameMap names  # every name that a node has or had
    cdef Rows[int32_t] holders  # by id in `names`: the last node to take that name
    cdef Rows[int32_t] order  # if not empty, the nodes to write; else all, by id
    # Of a graph:
    cdef Span source
    cdef Span source_library
    cdef bint library_is_open  # then `library` is written in place of `source_library`
    cdef Rows[char] kept_functions  # by id in `library`; empty keeps all
    # Of a body:
    cdef bint is_body
    cdef Span header  # the FunctionDef less its nodes and returns; replace it to change the signature
    cdef NameMap output_names
    cdef Rows[int32_t] arguments  # nodes, in the signature's order
    cdef Rows[int32_t] returns  # nodes: the outputs in the signature's order, then the control outputs

    cdef inline bint is_written(self, int32_t node) noexcept nogil:
        return not self.nodes[node].flags & NOT_WRITTEN

    cdef inline bint is_op(self, int32_t node, const char* op) noexcept nogil:
        return spells(self.nodes[node].op, op)

    cdef inline Wire input(self, int32_t node, int32_t index) noexcept nogil:
        if SANITIZED and not 0 <= index < self.nodes[node].num_inputs:  # another node's wire would hide it
            abort()
        return self.wires[self.nodes[node].first_input + index]

    cdef inline void drop(self, int32_t node) noexcept nogil:
        """Control edges from it and colocation with it go too. To write a reader of its data is an error."""
        self.nodes[node].flags |= DROPPED

    # Reading. `take_nodes` fills an empty draft; `take_inputs` follows once every name is known.
    cdef int take_nodes(self, Scan scan) except -1 nogil
    cdef int take_inputs(self, int32_t node, Scan scan, int32_t scanned) except -1 nogil
    cdef int resolve(self, const Input* input, Wire* wire) except -1 nogil  # may add a MISSING node

    # Names
    cdef int32_t find(self, Span name) noexcept nogil  # or ABSENT. It finds dropped and renamed nodes too
    cdef int free_name(self, Span* name) except -1 nogil  # repoints it at a copy, with "_1"... if ever used
    cdef int rename(self, int32_t node, Span name) except -1 nogil  # readers and colocation follow

    # Nodes. A new one takes its name from any node that had it, and has no inputs.
    cdef int32_t add(self, Span name, Span op) except -1 nogil
    cdef int32_t add_copy(self, Span name, Draft origin, int32_t node) except -1 nogil  # op, device, attrs
    # Keeps the name, device and readers; clears inputs, attrs and debug info.
    cdef void reset(self, int32_t node, Span op) noexcept nogil
    cdef void set_device(self, int32_t node, Span device) noexcept nogil

    # Inputs
    cdef int add_input(self, int32_t node, Wire wire) except -1 nogil  # repeated controls are written once
    cdef void set_input(self, int32_t node, int32_t index, Wire wire) noexcept nogil  # of the same kind
    cdef void remove_input(self, int32_t node, int32_t index) noexcept nogil
    cdef void clear_inputs(self, int32_t node) noexcept nogil

    # Attrs. A pointer lasts until the next attr is set.
    cdef const Attr* attr(self, int32_t node, const char* key) noexcept nogil  # or NULL; never a default
    cdef int set_attr(self, int32_t node, Span key, Span attr_value) except -1 nogil  # copies both
    cdef int set_number(self, int32_t node, const char* key, int kind, long long number) except -1 nogil
    cdef int remove_attr(self, int32_t node, const char* key) except -1 nogil
    cdef const Attr* colocation(self, int32_t node) noexcept nogil  # its `_class` list, or NULL
    cdef int32_t group_node(self, Span group) noexcept nogil  # that "loc:@name" names, or ABSENT

    # From Python's names: "a", "a:1" or "^a". Each raises KeyError unless the node is there.
    cdef int32_t node_named(self, str name) except -1
    cdef Wire wire_named(self, str name) except *
    cdef str name_of(self, int32_t node)

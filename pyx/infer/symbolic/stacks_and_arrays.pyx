"""What stacks and tensor arrays hold."""

from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport size, value
from graphcore._core.dims.shapes cimport END
from graphcore._core.infer.containers cimport ARRAY_EXTENT, ARRAY_ITEMS, extent
from graphcore._core.infer.folder cimport is_vague
from graphcore._core.infer.frame cimport no_facts
from graphcore._core.wire.fields cimport DT_INT32


cdef int64_t row_of(StacksAndArrays containers) except -2 nogil:
    """Finds the row of the stack or array that the node works on, or gives -1."""
    row = value(extent(containers.joins.context, containers.joins.context.input_handle(0), ARRAY_EXTENT, 0))
    return row if 0 <= row < containers.rows.count else -1


cdef int put(StacksAndArrays containers, const Facts* element) except -1 nogil:
    row = row_of(containers)
    if row < 0:
        containers.outdated |= not containers.lost
        containers.lost = True
        return 0
    contents = &containers.rows[row]
    if not contents.written:
        contents.facts, contents.written = element[0], True
    elif not containers.joins.widen(&contents.facts, element):
        return 0
    containers.outdated |= contents.read
    return 0


cdef int get(StacksAndArrays containers, Facts* element) except -1 nogil:
    row = row_of(containers)
    element[0] = no_facts()
    if row >= 0 and not containers.lost:
        containers.rows[row].read = True
        element[0] = containers.rows[row].facts
    return containers.joins.renew_unknowns(element)


cdef class StacksAndArrays:
    def __cinit__(self, Joins joins not None):
        self.joins = joins

    cdef int make(self, Context c) except -1 nogil:
        self.rows.pad(c.node + 1, Contents(no_facts(), False, False))
        if c.op_is("TensorArrayV3"):
            return 0
        # A stack's handle data says where it was made, as an array's does.
        handle = c.new_handle(ARRAY_ITEMS)
        c.set_handle_item(handle, ARRAY_EXTENT, DT_INT32, c.matrix(size(c.node), c.unknown()))
        return c.set_handle(0, handle)

    cdef int push(self, Context c) except -1 nogil:
        self.joins.take(c.source(1), c.results)
        return put(self, c.results)

    cdef int pop(self, Context c) except -1 nogil:
        return get(self, c.results)

    cdef int write_array(self, Context c) except -1 nogil:
        element = no_facts()
        if c.op_is("TensorArraySplitV3"):
            element.shape = c.prepend(c.unknown(), c.subshape(c.input(1), 1, END))
        else:
            element.shape = c.subshape(c.input(2), 1, END) if c.op_is("TensorArrayScatterV3") else c.input(2)
        return put(self, &element)

    cdef int read_array(self, Context c) except -1 nogil:
        cdef Facts element
        if is_vague(c, c.output(0)):
            get(self, &element)
            shape = element.shape
            if c.op_is("TensorArrayGatherV3"):
                shape = c.prepend(c.dim(c.input(1), 0), shape)
            if not c.conflict(c.output(0), shape):
                c.set_output(0, c.merge(c.output(0), shape))
        return 0

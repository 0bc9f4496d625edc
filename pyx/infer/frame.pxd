"""What inference knows about tensors. It is kept beside the graph, so one graph can be inferred twice."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.dims.handles cimport Handle
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.wire.attrs cimport Ints


cdef struct Value:  # a tensor's elements, in row-major order
    # By dtype each is a Dim (integers and bools), the bits of a double, or the address of a Span.
    int64_t* items
    int32_t count
    int32_t dtype
    Shape shape  # all numbers
    bint known  # if not, there are no items
    bint complete  # known, and no item is an unknown or an expression
    Ints ints  # the same items; known only if they are complete, and integers or bools


cdef struct Facts:
    Shape shape
    Handle handle
    const Value* value  # NULL until something asks for it


cdef struct Frame:  # the facts of a graph, or of one call of a function body
    void* ir  # the graph or the body
    Facts* facts  # by tensor
    Frame* caller  # NULL for the graph, and then the rest means nothing
    const int32_t* arguments  # the caller's tensor for each, or ABSENT
    int32_t call_node
    int32_t depth
    int32_t scope  # for nested shapes: its id among the calls that are kept
    bint read_argument_values


cdef inline Facts* facts_of(const Frame* frame, int32_t tensor) noexcept nogil:
    return frame.facts + tensor


cdef inline Facts no_facts() noexcept nogil:
    return Facts(Shape.UNKNOWN, Handle.NONE, NULL)

"""What a strided slice takes from each axis."""

from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.shapes cimport Shape, Shapes


cdef struct SliceSpec:  # the inputs and attrs of a StridedSlice; bit i of a mask is about entry i
    const Dim* begin  # each has `count` numbers, unknowns or expressions, of any sign
    const Dim* end
    const Dim* strides
    int64_t count
    int64_t begin_mask
    int64_t end_mask
    int64_t ellipsis_mask
    int64_t new_axis_mask
    int64_t shrink_axis_mask


cdef struct AxisSlice:  # the elements at begin + i * stride, for i in range(length)
    Dim begin  # counts from the start; means nothing if the length is 0
    Dim stride  # a number that would step past the whole axis is cut down, so that it cannot overflow
    Dim length  # 1 for an axis that is shrunk away


cdef enum:
    MAX_SLICE_ENTRIES = 31  # a mask has 32 bits, and one is kept for an implied ellipsis


# Returns the shape of the slice, and refuses one that cannot run. `axes` is NULL, or has room for
# an entry for each axis of the input. An input of unknown rank gives an unknown rank.
cdef Shape plan_slice(
    Shapes pool, Shape input, const SliceSpec* spec, AxisSlice* axes
) except Shape.ERROR nogil

# `dim + amount if dim < 0 else dim`, as one expression.
cdef Dim add_if_negative(Shapes pool, Dim dim, Dim amount) except Dim.ERROR nogil

"""Sliding windows, and the data formats that say which axes they slide along."""

from libc.stdint cimport int64_t

from graphcore._core.base.span cimport spells
from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.wire.attrs cimport Ints


cdef enum class Padding:
    ERROR
    VALID
    SAME
    EXPLICIT


cdef enum class Format:  # the batch is axis 0 in each
    ERROR
    CHANNELS_LAST  # NHWC, NDHWC
    CHANNELS_FIRST  # NCHW, NCDHW
    VECTORISED  # NCHW_VECT_C: channels first, and a last axis that holds a group of channels


cdef Padding padding_of(Context c) except Padding.ERROR nogil  # attr "padding"
cdef Format format_of(Context c) except Format.ERROR nogil  # attr "data_format"; channels last without one
cdef const int64_t* per_axis(Context c, const char* name, int rank) except NULL nogil  # a list attr

# Two amounts for each axis, from a list that must be empty or NULL unless the padding is EXPLICIT.
# The rank is at most 5.
cdef const int64_t* pad_amounts(const Ints* given, Padding padding, Format format, int rank) except NULL nogil

# How many places a window takes along one axis. `before` and `after` count only for EXPLICIT.
# Refuses a stride or dilation below 1, and a window that is larger than the padded size.
cdef Dim window_count(
    Context c, Dim length, Dim window, int64_t stride, int64_t dilation, Padding padding,
    int64_t before=*, int64_t after=*,
) except Dim.ERROR nogil
# The same, but a window that overhangs by less than two strides gives an empty result.
cdef Dim lenient_count(
    Context c, Dim length, Dim window, int64_t stride, int64_t rate, Padding padding,
) except Dim.ERROR nogil
# An image with this rank, or with one more if its channels are vectorised.
cdef Shape formatted(Context c, Shape image, Format format, int rank) except Shape.ERROR nogil


cdef inline int first_spatial_axis(Format format) noexcept nogil:
    return 1 if format == Format.CHANNELS_LAST else 2


cdef inline int channel_axis(Format format, int rank) noexcept nogil:
    return rank - 1 if format == Format.CHANNELS_LAST else 1


cdef inline bint declares(Context c, const char* name) noexcept nogil:
    """Does the op have this attr? Variants of one op differ in which they have."""
    cdef int index
    for index in range(c.signature.op.num_attrs):
        if spells(c.signature.op.attrs[index].name, name):
            return True
    return False

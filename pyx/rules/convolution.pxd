from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport Dim
from graphcore._core.infer.context cimport Context
from graphcore._core.rules.windows cimport Padding


# Each sets output 0 from an image in input 0 and a filter in input 1.
cdef int conv2d(Context c) except -1 nogil
cdef int depthwise(Context c) except -1 nogil

# Like `window_count`, but a window that overhangs by less than two strides gives an empty result.
cdef Dim lenient_count(
    Context c, Dim length, Dim window, int64_t stride, int64_t rate, Padding padding,
) except Dim.ERROR nogil

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.handles cimport Handle
from graphcore._core.infer.context cimport Context


# The length that a container needs for the positions in an input: the largest plus one, else unknown.
cdef Dim length_for_indices(Context c, int index) except Dim.ERROR nogil
cdef Dim length_from(Context c, int index) except Dim.ERROR nogil  # in symbolic precision, else unknown
cdef Handle with_other_values(Context c, Handle handle) except Handle.ERROR nogil  # of a list, or any variant

from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context


# Whole rules.
cdef int unchanged(Context c) except -1 nogil  # output 0 is like input 0, handle data included
cdef int like_inputs(Context c) except -1 nogil  # each output has the shape of the input of its index
cdef int broadcasting(Context c) except -1 nogil  # of inputs 0 and 1
cdef int unknown_shapes(Context c) except -1 nogil  # also for an op that has no outputs and checks nothing
cdef int scalars(Context c) except -1 nogil  # every output; inputs are not checked

# Parts of rules.
cdef int like_inputs_from(Context c, int64_t first_input, int64_t first_output) except -1 nogil
cdef Shape merged_inputs(Context c, int64_t count) except Shape.ERROR nogil  # the first so many are alike
cdef Shape same_rank(Context c, Shape shape) except Shape.ERROR nogil  # with every size unknown
cdef Dim rank_as_size(Context c, Shape shape) noexcept nogil
cdef Dim attr_size(Context c, const char* name) except Dim.ERROR nogil
cdef int require_dtype(const char* contents, int held, int asked) except -1 nogil  # of handle data
# The inputs from `first` to `past` have as many rows as the input `model`.
cdef int check_rows(Context c, int64_t model, int64_t first, int64_t past) except -1 nogil

# Some of TensorFlow's rules refuse a node of which they know too little. Plain precision follows them.
cdef Shape input_with_known_rank(Context c, int64_t index) except Shape.ERROR nogil
cdef Dim known_dim(Context c, int64_t index, int64_t axis) except Dim.ERROR nogil  # of an input

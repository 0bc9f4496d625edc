"""Rules that several families share."""

from graphcore._core.infer.context cimport Context


cdef int unchanged(Context c) except -1 nogil  # output 0 is like input 0, handle data included
cdef int all_unchanged(Context c) except -1 nogil  # each output is like the input of its index
cdef int broadcasting(Context c) except -1 nogil  # of inputs 0 and 1
cdef int unknown_shapes(Context c) except -1 nogil  # also for an op that has no outputs and checks nothing
cdef int scalars(Context c) except -1 nogil  # every output; inputs are not checked

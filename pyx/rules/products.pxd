from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context


# The last two axes of the product of two stacks of matrices, each of which may be stored transposed.
cdef Shape matrix_product(Context c, Shape a, bint flip_a, Shape b, bint flip_b) except Shape.ERROR nogil
cdef int matmul(Context c) except -1 nogil  # sets output 0 from inputs 0 and 1
cdef Shape batch_of(Context c, Shape matrices) except Shape.ERROR nogil  # all but the last two axes

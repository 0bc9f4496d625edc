"""CSR matrices. Each is a scalar variant, whose handle data is the dense shape of a matrix or a batch."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, known, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport register
from graphcore._core.rules.common cimport input_with_known_rank, known_dim, rank_as_size
from graphcore._core.rules.products cimport batch_of, matrix_product
from graphcore._core.rules.sparse cimport set_sparse_result


cdef Shape matrices(Context c, Shape shape) except Shape.ERROR nogil:
    return c.with_rank_at_most(c.with_rank_at_least(shape, 2), 3)


cdef Shape dense_shape(Context c, int index) except Shape.ERROR nogil:
    c.ranked_input(index, 0)
    return matrices(c, c.handle_shape(c.input_handle(index), 0))


cdef int set_matrix(Context c, const char* dtype_attr, Shape shape) except -1 nogil:
    c.set_handle(0, c.handle(c.attr_dtype(dtype_attr), matrices(c, shape)))
    return c.set_output(0, Shape.SCALAR)


cdef Shape indexed_by(Context c, Shape shape, int indices) except Shape.ERROR nogil:
    """An input of indices has a column for each axis."""
    c.ranked_input(indices, 2)
    rank = known_dim(c, indices, 1)
    return c.with_rank(shape, value(rank)) if known(rank) else shape


cdef Shape transposed(Context c, Shape shape) except Shape.ERROR nogil:
    return c.concatenate(batch_of(c, shape), c.matrix(c.dim(shape, -1), c.dim(shape, -2)))


cdef int zeros(Context c) except -1 nogil:
    known_dim(c, 0, 0)
    return set_matrix(c, "type", c.shape_from(0))


cdef int from_dense(Context c) except -1 nogil:
    return set_matrix(c, "T", indexed_by(c, input_with_known_rank(c, 0), 1))


cdef int from_sparse(Context c) except -1 nogil:
    apply(c, "[n,?] [n]")
    return set_matrix(c, "T", indexed_by(c, c.shape_from(2), 0))


cdef int to_dense(Context c) except -1 nogil:
    return c.set_output(0, dense_shape(c, 0))


cdef int to_sparse(Context c) except -1 nogil:
    return set_sparse_result(c, c.unknown(), rank_as_size(c, dense_shape(c, 0)))


cdef int components(Context c) except -1 nogil:
    input_with_known_rank(c, 1)
    apply(c, "? [] -> ? [n] [n]")
    return c.set_output(0, c.vector(c.add(c.dim(dense_shape(c, 0), -2), Dim.ONE)))


cdef int count_nonzero(Context c) except -1 nogil:
    return c.set_output(0, batch_of(c, dense_shape(c, 0)))


cdef int transpose(Context c) except -1 nogil:
    return set_matrix(c, "type", transposed(c, dense_shape(c, 0)))


cdef int add(Context c) except -1 nogil:
    apply(c, "? ? [] []")
    return set_matrix(c, "T", c.merge(dense_shape(c, 0), dense_shape(c, 1)))


cdef int scale(Context c) except -1 nogil:
    """By a scalar, or by one factor for each matrix of a batch."""
    shape, factor = dense_shape(c, 0), input_with_known_rank(c, 1)
    if c.rank(factor) > 0:
        shape = c.with_rank(shape, 3)
        c.merge(factor, c.shape3(c.at(shape, 0), Dim.ONE, Dim.ONE))
    return set_matrix(c, "T", shape)


cdef int softmax(Context c) except -1 nogil:
    return set_matrix(c, "type", dense_shape(c, 0))


cdef int softmax_gradient(Context c) except -1 nogil:
    return set_matrix(c, "type", c.merge(dense_shape(c, 0), dense_shape(c, 1)))


cdef bint flipped(Context c, const char* transpose, const char* adjoint) except -1 nogil:
    if c.attr_bool(transpose) and c.attr_bool(adjoint):
        fail("an operand cannot be both transposed and adjoint")
    return c.attr_bool(transpose) or c.attr_bool(adjoint)


cdef Shape product_with(Context c, Shape b) except Shape.ERROR nogil:
    a = dense_shape(c, 0)
    flip_a, flip_b = flipped(c, "transpose_a", "adjoint_a"), flipped(c, "transpose_b", "adjoint_b")
    return c.concatenate(c.merge(batch_of(c, a), batch_of(c, b)), matrix_product(c, a, flip_a, b, flip_b))


cdef int times_dense(Context c) except -1 nogil:
    product = product_with(c, matrices(c, c.input(1)))
    return c.set_output(0, transposed(c, product) if c.attr_bool("transpose_output") else product)


cdef int times_sparse(Context c) except -1 nogil:
    return set_matrix(c, "type", product_with(c, dense_shape(c, 1)))


cdef Shape ordering_of(Context c, Shape squares) except Shape.ERROR nogil:
    c.merge_dims(c.dim(squares, -2), c.dim(squares, -1))
    return c.subshape(squares, 0, -1)


cdef int ordering(Context c) except -1 nogil:
    return c.set_output(0, ordering_of(c, dense_shape(c, 0)))


cdef int cholesky(Context c) except -1 nogil:
    shape = dense_shape(c, 0)
    permutation = c.with_rank_at_most(c.with_rank_at_least(input_with_known_rank(c, 1), 1), 2)
    c.merge(ordering_of(c, shape), permutation)
    return set_matrix(c, "type", shape)


register(zeros, "SparseMatrixZeros")
register(from_dense, "DenseToCSRSparseMatrix")
register(from_sparse, "SparseTensorToCSRSparseMatrix")
register(to_dense, "CSRSparseMatrixToDense")
register(to_sparse, "CSRSparseMatrixToSparseTensor")
register(components, "CSRSparseMatrixComponents")
register(count_nonzero, "SparseMatrixNNZ")
register(transpose, "SparseMatrixTranspose")
register(add, "SparseMatrixAdd")
register(scale, "SparseMatrixMul")
register(softmax, "SparseMatrixSoftmax")
register(softmax_gradient, "SparseMatrixSoftmaxGrad")
register(times_dense, "SparseMatrixMatMul _MklNativeSparseMatrixMatMul")
register(times_sparse, "SparseMatrixSparseMatMul")
register(ordering, "SparseMatrixOrderingAMD")
register(cholesky, "SparseMatrixSparseCholesky")

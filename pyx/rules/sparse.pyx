"""Sparse tensors, sets and CSR matrices. A sparse tensor is three inputs: indices, values and shape."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport known, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport input_with_known_rank, known_dim, rank_as_size, unknown_shapes
from graphcore._core.rules.products cimport batch_of, matrix_product


cdef int set_sparse_result(Context c, Dim count, Dim rank) except -1 nogil:
    c.set_output(0, c.matrix(count, rank))
    c.set_output(1, c.vector(count))
    return c.set_output(2, c.vector(rank))


cdef int concat(Context c) except -1 nogil:
    count = c.input_length("indices")
    total, rank, dense_shape = Dim.ZERO, c.unknown(), Shape.UNKNOWN
    for part in range(count):
        indices, values = c.ranked_input(part, 2), c.ranked_input(count + part, 1)
        total = c.add(total, c.merge_dims(c.at(indices, 0), c.at(values, 0)))
        rank = c.merge_dims(rank, c.at(indices, 1))
        dense_shape = c.merge(dense_shape, c.ranked_input(2 * count + part, 1))
    set_sparse_result(c, total, rank)
    return c.set_output(2, dense_shape)


cdef int cut_into_pieces(Context c) except -1 nogil:
    """The outputs are the indices of every piece, then their values, then their shapes."""
    pieces, dense_shape = c.num_outputs // 3, c.input(c.input_start("shape"))
    rank = c.num_elements(dense_shape)
    for piece in range(pieces):
        count = c.unknown()
        c.set_output(piece, c.matrix(count, rank))
        c.set_output(pieces + piece, c.vector(count))
        c.set_output(2 * pieces + piece, dense_shape)
    return 0


cdef int fill_empty_rows(Context c) except -1 nogil:
    apply(c, "[n,r] [n] [r] [] -> ? ? ? [n]")
    set_sparse_result(c, c.unknown(), c.dim(c.input(2), 0))
    return c.set_output(2, c.vector(c.dim(c.shape_from(2), 0)))


cdef int dense_matmul(Context c) except -1 nogil:
    apply(c, "[?,?] [?]")
    a, b = c.with_rank(c.shape_from(2), 2), c.ranked_input(3, 2)
    return c.set_output(0, matrix_product(c, a, c.attr_bool("adjoint_a"), b, c.attr_bool("adjoint_b")))


cdef Dim rank_of_dense_sets(Context c, Shape sets) except Dim.ERROR nogil:
    return rank_as_size(c, c.with_rank_at_least(sets, 2))


cdef Dim rank_of_sparse_sets(Context c, int first) except Dim.ERROR nogil:
    indices, rank = c.ranked_input(first, 2), c.at(c.ranked_input(first + 2, 1), 0)
    c.merge_dims(c.at(indices, 0), c.at(c.ranked_input(first + 1, 1), 0))
    c.merge_dims(c.at(indices, 1), rank)
    return rank


cdef int set_sets(Context c, Dim rank, Dim other_rank) except -1 nogil:
    return set_sparse_result(c, c.unknown(), c.merge_dims(rank, other_rank))


cdef int dense_with_dense_sets(Context c) except -1 nogil:
    set_sets(c, rank_of_dense_sets(c, c.input(0)), rank_of_dense_sets(c, c.input(1)))
    return apply(c, "[G,?] [G,?]")


cdef int dense_with_sparse_sets(Context c) except -1 nogil:
    return set_sets(c, rank_of_dense_sets(c, c.input(0)), rank_of_sparse_sets(c, 1))


cdef int sparse_with_sparse_sets(Context c) except -1 nogil:
    rank = c.merge_dims(rank_of_sparse_sets(c, 0), rank_of_sparse_sets(c, 3))
    if known(rank) and value(rank) < 2:
        fail("sets need a rank of at least 2, not {}", value(rank))
    return set_sparse_result(c, c.unknown(), rank)


cdef int edit_distance(Context c) except -1 nogil:
    """One distance for each sequence, which lies along the last axis of two sparse tensors."""
    apply(c, "[n,r] [n] [r] [m,s] [m] [s]")
    hypothesis, truth = c.input_value(2), c.input_value(5)
    if not hypothesis.known or not truth.known:
        return 0
    if hypothesis.count != truth.count or truth.count < 2:
        fail("the sparse tensors have ranks {} and {}, not one rank above 1", hypothesis.count, truth.count)
    result = c.new_shape(truth.count - 1)
    for axis in range(truth.count - 1):
        length = c.max(c.element(2, axis), c.element(5, axis))
        if length != size(-1):
            c.set_dim(result, axis, length)
    return c.set_output(0, result)


# A CSR matrix is a scalar variant, whose handle data is the dense shape of a matrix or a batch.
cdef Shape matrices(Context c, Shape shape) except Shape.ERROR nogil:
    return c.with_rank_at_most(c.with_rank_at_least(shape, 2), 3)


cdef Shape matrix_shape(Context c, int index) except Shape.ERROR nogil:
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
    return c.set_output(0, matrix_shape(c, 0))


cdef int to_sparse(Context c) except -1 nogil:
    return set_sparse_result(c, c.unknown(), rank_as_size(c, matrix_shape(c, 0)))


cdef int components(Context c) except -1 nogil:
    input_with_known_rank(c, 1)
    apply(c, "? [] -> ? [n] [n]")
    return c.set_output(0, c.vector(c.add(c.dim(matrix_shape(c, 0), -2), Dim.ONE)))


cdef int count_nonzero(Context c) except -1 nogil:
    return c.set_output(0, batch_of(c, matrix_shape(c, 0)))


cdef int transpose(Context c) except -1 nogil:
    return set_matrix(c, "type", transposed(c, matrix_shape(c, 0)))


cdef int add(Context c) except -1 nogil:
    apply(c, "? ? [] []")
    return set_matrix(c, "T", c.merge(matrix_shape(c, 0), matrix_shape(c, 1)))


cdef int scale(Context c) except -1 nogil:
    """By a scalar, or by one factor for each matrix of a batch."""
    shape, factor = matrix_shape(c, 0), input_with_known_rank(c, 1)
    if c.rank(factor) > 0:
        shape = c.with_rank(shape, 3)
        c.merge(factor, c.shape3(c.at(shape, 0), Dim.ONE, Dim.ONE))
    return set_matrix(c, "T", shape)


cdef int softmax(Context c) except -1 nogil:
    return set_matrix(c, "type", matrix_shape(c, 0))


cdef int softmax_gradient(Context c) except -1 nogil:
    return set_matrix(c, "type", c.merge(matrix_shape(c, 0), matrix_shape(c, 1)))


cdef bint flipped(Context c, const char* transpose, const char* adjoint) except -1 nogil:
    if c.attr_bool(transpose) and c.attr_bool(adjoint):
        fail("an operand cannot be both transposed and adjoint")
    return c.attr_bool(transpose) or c.attr_bool(adjoint)


cdef Shape product_with(Context c, Shape b) except Shape.ERROR nogil:
    a = matrix_shape(c, 0)
    flip_a, flip_b = flipped(c, "transpose_a", "adjoint_a"), flipped(c, "transpose_b", "adjoint_b")
    return c.concatenate(c.merge(batch_of(c, a), batch_of(c, b)), matrix_product(c, a, flip_a, b, flip_b))


cdef int times_dense(Context c) except -1 nogil:
    product = product_with(c, matrices(c, c.input(1)))
    return c.set_output(0, transposed(c, product) if c.attr_bool("transpose_output") else product)


cdef int times_sparse(Context c) except -1 nogil:
    return set_matrix(c, "type", product_with(c, matrix_shape(c, 1)))


cdef Shape ordering_of(Context c, Shape squares) except Shape.ERROR nogil:
    c.merge_dims(c.dim(squares, -2), c.dim(squares, -1))
    return c.subshape(squares, 0, -1)


cdef int ordering(Context c) except -1 nogil:
    return c.set_output(0, ordering_of(c, matrix_shape(c, 0)))


cdef int cholesky(Context c) except -1 nogil:
    shape = matrix_shape(c, 0)
    permutation = c.with_rank_at_most(c.with_rank_at_least(input_with_known_rank(c, 1), 1), 2)
    c.merge(ordering_of(c, shape), permutation)
    return set_matrix(c, "type", shape)


define("? ? [r] -> [n,r] [n] [r]", "SparseAdd")
define("? [a,?] [b,?] -> [a] [b]", "SparseAddGrad")
define("[n,?] -> [n]", "SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul")
define("[?,?] [?] [?] [?,?] [?] [?] -> [n,?] [n]", "SparseSparseMaximum SparseSparseMinimum")
define("[?,?] [n] [?] -> [n]", "SparseSoftmax")
define("? ? ? S -> S", "SparseTensorDenseAdd")
register(dense_matmul, "SparseTensorDenseMatMul")
define("-> $1", "SparseToDense")
register(concat, "SparseConcat")
register(cut_into_pieces, "SparseSlice SparseSplit")
define("? [n,?] -> [n]", "SparseSliceGrad")
define("[n,r] [m] [?] -> [n,r] [m]", "SparseReorder")
define("[n,?] [?] [r] -> [n,r] [r]", "SparseReshape")
register(fill_empty_rows, "SparseFillEmptyRows")
define("[n] [?] -> [n] []", "SparseFillEmptyRowsGrad")
define("-> [n,2] [n] [2]", "SparseCross SparseCrossHashed SparseCrossV2")
define("[?,?] [?] [?] -> [3]", "SerializeSparse")
define("[?,?] [?] [?] -> [?,3]", "SerializeManySparse")
define("[...,3] -> [n,r] [n] [r]", "DeserializeSparse")
define("[?,3] -> [n,r] [n] [r]", "DeserializeManySparse")
define("[?,?] [?] [?] -> []", "AddSparseToTensorsMap")
define("[?,?] [?] [?] -> [?]", "AddManySparseToTensorsMap")
define("[?] -> [n,r] [n] [r]", "TakeManySparseFromTensorsMap")
register(dense_with_dense_sets, "DenseToDenseSetOperation")
register(dense_with_sparse_sets, "DenseToSparseSetOperation")
register(sparse_with_sparse_sets, "SparseToSparseSetOperation")
register(unknown_shapes, "SetSize")
register(edit_distance, "EditDistance")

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

"""Sparse tensors and sets. A sparse tensor is three inputs: indices, values and shape."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport known, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport rank_as_size, unknown_shapes
from graphcore._core.rules.products cimport matrix_product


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


cdef int set_pieces(Context c, Shape dense_shape) except -1 nogil:
    """The outputs are the indices of every piece, then their values, then their shapes."""
    pieces = c.num_outputs // 3
    rank = c.num_elements(dense_shape)
    for piece in range(pieces):
        count = c.unknown()
        c.set_output(piece, c.matrix(count, rank))
        c.set_output(pieces + piece, c.vector(count))
        c.set_output(2 * pieces + piece, dense_shape)
    return 0


cdef int slice_(Context c) except -1 nogil:
    return set_pieces(c, c.input(2))


cdef int split(Context c) except -1 nogil:
    return set_pieces(c, c.input(3))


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


define("? ? [r] -> [n,r] [n] [r]", "SparseAdd")
define("? [a,?] [b,?] -> [a] [b]", "SparseAddGrad")
define("[n,?] -> [n]", "SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul")
define("[?,?] [?] [?] [?,?] [?] [?] -> [n,?] [n]", "SparseSparseMaximum SparseSparseMinimum")
define("[?,?] [n] [?] -> [n]", "SparseSoftmax")
define("? ? ? S -> S", "SparseTensorDenseAdd")
register(dense_matmul, "SparseTensorDenseMatMul")
define("-> $1", "SparseToDense")
register(concat, "SparseConcat")
register(slice_, "SparseSlice")
register(split, "SparseSplit")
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

"""Sparse tensors, sets and ragged tensors. A sparse tensor is three inputs: indices, values and shape."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport spells
from graphcore._core.dims.dim cimport known, size, value
from graphcore._core.dims.shapes cimport END
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport unknown_shapes
from graphcore._core.rules.products cimport matrix_product
from graphcore._core.wire.attrs cimport STRING_KIND


cdef int set_sparse_result(Context c, Dim count, Dim rank) except -1 nogil:
    c.set_output(0, c.matrix(count, rank))
    c.set_output(1, c.vector(count))
    return c.set_output(2, c.vector(rank))


cdef Dim rank_as_size(Context c, Shape shape) except Dim.ERROR nogil:
    return size(c.rank(shape)) if c.has_rank(shape) else c.unknown()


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
    if known(rank) and value(rank) < 2:
        fail("sets need a rank of at least 2, not {}", value(rank))
    return rank


cdef int set_sets(Context c, Dim rank, Dim other_rank) except -1 nogil:
    return set_sparse_result(c, c.unknown(), c.merge_dims(rank, other_rank))


cdef int dense_with_dense_sets(Context c) except -1 nogil:
    set_sets(c, rank_of_dense_sets(c, c.input(0)), rank_of_dense_sets(c, c.input(1)))
    return apply(c, "[G,?] [G,?]")


cdef int dense_with_sparse_sets(Context c) except -1 nogil:
    return set_sets(c, rank_of_dense_sets(c, c.input(0)), rank_of_sparse_sets(c, 1))


cdef int sparse_with_sparse_sets(Context c) except -1 nogil:
    return set_sets(c, rank_of_sparse_sets(c, 0), rank_of_sparse_sets(c, 3))


cdef int ragged_range(Context c) except -1 nogil:
    """Each operand is a scalar, or has an element for every row."""
    rows = c.unknown()
    cdef int scalars = 0
    for index in range(3):
        operand = c.with_rank_at_most(c.input(index), 1)
        scalars += c.rank(operand) == 0
        if c.rank(operand) == 1:
            rows = c.merge_dims(rows, c.at(operand, 0))
    c.set_output(0, c.vector(c.add(Dim.ONE if scalars == 3 else rows, Dim.ONE)))
    return c.set_output(1, c.new_shape(1))


cdef int ragged_to_sparse(Context c) except -1 nogil:
    apply(c, "[?] [?,...]")
    values = c.input(c.num_inputs - 1)
    return set_sparse_result(c, c.num_elements(values), c.add(rank_as_size(c, values), size(c.num_inputs - 1)))


cdef int ragged_to_variant(Context c) except -1 nogil:
    apply(c, "[?] [?,...]")
    if not c.attr_bool("batched_input"):
        return c.set_output(0, Shape.SCALAR)
    first = c.dim(c.input(0), 0)  # of the outermost splits, or of the values if there are none
    return c.set_output(0, c.vector(c.subtract(first, Dim.ONE) if c.num_inputs > 1 else first))


cdef int ragged_from_variant(Context c) except -1 nogil:
    inner = c.attr_int("input_ragged_rank")
    if inner >= 0 and c.has_rank(c.input(0)):
        c.ranked_input(0, c.num_outputs - 1 - inner)
    for index in range(c.num_outputs - 1):
        c.set_output(index, c.new_shape(1))
    return 0


cdef int ragged_values_gradient(Context c) except -1 nogil:
    return c.set_output(0, c.optional_shape_from(2))


cdef int64_t count_ragged_axes(Context c) except -1 nogil:
    """Checks the row partitions, which are the inputs from 3 on. The first may be a count of rows."""
    kinds = c.list_attr("row_partition_types", STRING_KIND).spans
    count = c.attr_length("row_partition_types")
    if count != c.num_inputs - 3:
        fail("it names {} kinds of row partition for {} tensors", count, c.num_inputs - 3)
    for i in range(count):
        if spells(kinds[i], "FIRST_DIM_SIZE"):
            c.ranked_input(3 + i, 0)
        elif (
            spells(kinds[i], "ROW_SPLITS") or spells(kinds[i], "VALUE_ROWIDS") or spells(kinds[i], "ROW_LENGTHS")
            or spells(kinds[i], "ROW_STARTS") or spells(kinds[i], "ROW_LIMITS")
        ):
            c.ranked_input(3 + i, 1)
        else:
            fail_on(kinds[i], "{name} is not a kind of row partition")
    return count - (count > 0 and spells(kinds[0], "FIRST_DIM_SIZE"))


cdef int check_default_value(Context c, Shape default, Shape values) except -1 nogil:
    if not c.has_rank(values):
        return 0
    if c.rank(default) >= c.rank(values):
        fail("a default of rank {} cannot fill in for values of rank {}", c.rank(default), c.rank(values))
    for axis in range(c.rank(default)):
        if c.at(default, axis) != Dim.ONE and c.dims_conflict(c.at(default, axis), c.at(values, axis + 1)):
            fail("the default does not broadcast to the values along its axis {}", axis)
    return 0


cdef int ragged_to_dense(Context c) except -1 nogil:
    shape, values = c.optional_shape_from(0), c.input(1)
    ragged_axes = count_ragged_axes(c)
    check_default_value(c, c.input(2), values)
    if c.has_rank(values):
        padded = c.concatenate(c.new_shape(ragged_axes + min(c.rank(values), 1)), c.subshape(values, 1, END))
        shape = c.merge(shape, padded)
    return c.set_output(0, shape)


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

register(ragged_range, "RaggedRange")
register(ragged_to_sparse, "RaggedTensorToSparse")
register(ragged_to_dense, "RaggedTensorToTensor")
register(ragged_to_variant, "RaggedTensorToVariant")
register(ragged_from_variant, "RaggedTensorFromVariant")
register(ragged_values_gradient, "RaggedTensorToVariantGradient")

"""Ragged tensors. Each is its values, and a partition into rows for every ragged axis."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport spells
from graphcore._core.dims.dim cimport Dim, size
from graphcore._core.dims.shapes cimport END, Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport rank_as_size
from graphcore._core.rules.sparse cimport set_sparse_result
from graphcore._core.wire.attrs cimport STRING_KIND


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
    rank = c.add(rank_as_size(c, values), size(c.num_inputs - 1))
    return set_sparse_result(c, c.num_elements(values), rank)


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
        kind = kinds[i]
        if spells(kind, "FIRST_DIM_SIZE"):
            c.ranked_input(3 + i, 0)
        elif (
            spells(kind, "ROW_SPLITS") or spells(kind, "VALUE_ROWIDS") or spells(kind, "ROW_LENGTHS")
            or spells(kind, "ROW_STARTS") or spells(kind, "ROW_LIMITS")
        ):
            c.ranked_input(3 + i, 1)
        else:
            fail_on(kind, "{name} is not a kind of row partition")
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


cdef int ragged_gather(Context c) except -1 nogil:
    apply(c, "[?] [?,S] ? -> [?] [?,S]")
    c.ranked_input(c.num_inputs - 1, c.attr_int("OUTPUT_RAGGED_RANK") - c.attr_int("PARAMS_RAGGED_RANK") + 1)
    return 0


cdef int ragged_cross(Context c) except -1 nogil:
    if c.input_length("ragged_values") != c.input_length("ragged_row_splits"):
        fail("each ragged input needs both values and row splits")
    if c.input_length("sparse_values") != c.input_length("sparse_indices"):
        fail("each sparse input needs both indices and values")
    apply(c, "? [n] ? ? ? [?,?] -> [?] [n]")
    splits = c.at(c.output(1), 0)
    for index in range(c.input_start("dense_inputs"), c.num_inputs):
        splits = c.merge_dims(splits, c.add(c.dim(c.input(index), 0), Dim.ONE))
    return c.set_output(1, c.vector(splits))


register(ragged_range, "RaggedRange")
register(ragged_to_sparse, "RaggedTensorToSparse")
register(ragged_to_dense, "RaggedTensorToTensor")
register(ragged_to_variant, "RaggedTensorToVariant")
register(ragged_from_variant, "RaggedTensorFromVariant")
register(ragged_values_gradient, "RaggedTensorToVariantGradient")
register(ragged_gather, "RaggedGather")
register(ragged_cross, "RaggedCross")
define("[n] [n] [] [] -> [?] [?] [?] [n]", "RaggedFillEmptyRows")
define("[n] [?] -> [n] []", "RaggedFillEmptyRowsGrad")

"""The replicas and partitions of a TPU computation."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, size, value
from graphcore._core.dims.handles cimport Handle
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.collectives cimport forward_axis, shared_out, times
from graphcore._core.rules.common cimport merged_inputs, unknown_shapes
from graphcore._core.wire.attrs cimport Ints
from graphcore._core.wire.fields cimport DT_RESOURCE


cdef enum:
    REPLICATED = -1  # as a partition_dim


cdef int replicated_input(Context c) except -1 nogil:
    for index in range(c.num_inputs):
        if c.input_dtype(index) == DT_RESOURCE and c.input_handle(index) != Handle.NONE:
            c.set_handle(0, c.input_handle(index))
    return c.set_output(0, merged_inputs(c, c.num_inputs))


cdef Shape variable_piece(Context c) except Shape.ERROR nogil:
    """The one shape of the variables that are the inputs; unknown unless each has handle data."""
    cdef bint complete = True
    piece = Shape.UNKNOWN
    for index in range(c.num_inputs):
        if c.input_handle(index) == Handle.NONE:
            complete = False
            continue
        shape = c.handle_shape(c.input_handle(index), 0)
        if not c.fully_known(shape):
            fail("input {} is a variable of an open shape", index)
        piece = c.merge(piece, shape)
    return piece if complete else Shape.UNKNOWN


cdef int set_whole_variable(Context c, Shape whole) except -1 nogil:
    return c.set_handle(0, c.handle(c.handle_dtype(c.input_handle(0), 0), whole)) if c.has_rank(whole) else 0


cdef Shape joined_on_axis(Context c, Shape piece) except Shape.ERROR nogil:
    if c.attr_int("partition_dim") == REPLICATED:
        return piece
    return times(c, piece, forward_axis(c, "partition_dim", piece), size(c.num_inputs))


cdef int partitioned_input(Context c) except -1 nogil:
    if c.input_dtype(0) != DT_RESOURCE:
        return c.set_output(0, joined_on_axis(c, merged_inputs(c, c.num_inputs)))
    set_whole_variable(c, joined_on_axis(c, variable_piece(c)))
    if c.attr_int("partition_dim") == REPLICATED:
        c.set_handle(0, c.input_handle(0))
    return c.set_output(0, merged_inputs(c, c.num_inputs))


cdef int64_t count_pieces(Context c, const Ints* cuts) except? -1 nogil:
    count = Dim.ONE
    for axis in range(cuts.count):
        count = c.multiply(count, size(cuts.items[axis]))
    return value(count)


cdef Shape joined_on_grid(Context c, Shape piece, const Ints* cuts) except Shape.ERROR nogil:
    if cuts.count:
        for axis in range(c.rank(c.with_rank_at_most(piece, cuts.count))):
            piece = times(c, piece, axis, size(cuts.items[axis]))
    return piece


cdef int grid_input(Context c) except -1 nogil:
    cuts = c.attr_ints("partition_dims")
    needed = 1 if c.attr_bool("is_packed") else count_pieces(c, cuts) if cuts.count else c.num_inputs
    if c.num_inputs != needed:
        fail("it has {} inputs, but its attrs call for {}", c.num_inputs, needed)
    if c.input_dtype(0) == DT_RESOURCE:
        set_whole_variable(c, joined_on_grid(c, variable_piece(c), cuts))
    return c.set_output(0, joined_on_grid(c, c.input(0), cuts))


cdef Shape tensor_to_partition(Context c) except Shape.ERROR nogil:
    if c.input_dtype(0) == DT_RESOURCE:
        fail("a resource cannot be cut into partitions")
    return c.input(0)


cdef int partitioned_output(Context c) except -1 nogil:
    whole = tensor_to_partition(c)
    if c.attr_int("partition_dim") == REPLICATED:
        return c.set_outputs(whole)
    return c.set_outputs(shared_out(c, whole, forward_axis(c, "partition_dim", whole), size(c.num_outputs)))


cdef int grid_output(Context c) except -1 nogil:
    cuts = c.attr_ints("partition_dims")
    shape = c.with_rank_at_most(tensor_to_partition(c), cuts.count)
    if c.num_outputs != count_pieces(c, cuts):
        fail("it has {} outputs, but its attrs call for {}", c.num_outputs, count_pieces(c, cuts))
    for axis in range(c.rank(shape)):
        shape = shared_out(c, shape, axis, size(cuts.items[axis]))
    return c.set_outputs(shape)


register(replicated_input, "TPUReplicatedInput")
define("S -> S", "TPUReplicatedOutput")
register(partitioned_input, "TPUPartitionedInput")
register(grid_input, "TPUPartitionedInputV2")
register(partitioned_output, "TPUPartitionedOutput")
register(grid_output, "TPUPartitionedOutputV2")
register(unknown_shapes, """
    TPUReplicateMetadata _TPUReplicate TPUReshardVariables XlaSplitND XlaConcatND ReadVariableXlaSplitND
    AssignVariableXlaConcatND
""")

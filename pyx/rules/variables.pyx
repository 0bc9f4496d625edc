"""Variables, as references or as resources, and the optimisers that update them."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.base.limits cimport MAX_RANK
from graphcore._core.base.span cimport spells
from graphcore._core.dims.dim cimport known, size, value
from graphcore._core.dims.handles cimport Handle
from graphcore._core.dims.shapes cimport END, Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport rank_as_size, require_dtype, scalars, unchanged, unknown_shapes
from graphcore._core.rules.indexing cimport check_scatter, gathered_nd
from graphcore._core.wire.fields cimport DT_INVALID, DT_RESOURCE, DT_VARIANT


cdef enum:  # the items of a variable's handle data
    CONTENTS
    ORIGIN  # [its `origin_of`], in symbolic precision only, where references have it too


cdef int64_t origin_of(Context c) except -1 nogil:
    """Nodes with one shared name are one variable."""
    if c.attr_text("shared_name").size:
        return 2 * (c.attr("shared_name") - c.catalog.attrs.rows.items) + 1
    return 2 * <int64_t>c.node


cdef Shape declare(Context c, Shape shape) except Shape.ERROR nogil:
    """Sets a new variable's handle data, and returns a shape that covers whatever it may hold."""
    origin = origin_of(c) if c.symbolic else 0
    if c.variables_lost:
        shape = Shape.UNKNOWN
    elif c.symbolic:
        c.assigned_shapes.pad(origin + 1, Shape.ERROR)
        if c.assigned_shapes[origin] != Shape.ERROR:
            shape = c.relax(shape, c.assigned_shapes[origin])
    handle = c.new_handle(2 if c.symbolic else 1)
    c.set_handle_item(handle, CONTENTS, c.attr_dtype("dtype"), shape)
    if c.symbolic:
        c.set_handle_item(handle, ORIGIN, DT_RESOURCE, c.vector(size(origin)))
    c.set_handle(0, handle)
    return shape


cdef int count_numbers(Context c, Shape shape) noexcept nogil:
    """Counts what is known of a shape: its rank, and each size that is a number."""
    cdef int count = c.has_rank(shape)
    for axis in range(c.rank(shape)):
        count += known(c.at(shape, axis))
    return count


cdef int note_unchecked_assignment(Context c) except -1 nogil:
    handle = c.input_handle(0)
    if c.handle_dtype(handle, ORIGIN) != DT_RESOURCE or c.rank(c.handle_shape(handle, ORIGIN)) != 1:
        return 0
    origin = value(c.at(c.handle_shape(handle, ORIGIN), 0))
    before = c.handle_shape(handle, CONTENTS)
    after = c.relax(before, c.input(1))
    cdef bint widens = count_numbers(c, after) < count_numbers(c, before)
    if origin < 0:  # The handle is one of several variables, so an open size may be a number in any of them.
        if not c.variables_lost and (widens or not c.fully_known(before)):
            c.variables_lost = True
            c.reshapes += 1
    elif widens and origin < c.assigned_shapes.count:
        earlier = c.assigned_shapes[origin]
        c.assigned_shapes[origin] = after if earlier == Shape.ERROR else c.relax(earlier, after)
        c.reshapes += 1
    return 0


cdef Shape contents(Context c, int index) except Shape.ERROR nogil:
    """Gives the shape that a variable holds, whether the input is a resource or a reference."""
    if c.input_dtype(index) != DT_RESOURCE:
        return c.input(index)
    shape = c.handle_shape(c.input_handle(index), CONTENTS)
    return c.with_fresh_unknowns(shape) if c.symbolic else shape


cdef Shape typed_contents(Context c, const char* dtype_attr) except Shape.ERROR nogil:
    if c.input_handle(0) == Handle.NONE:
        return Shape.UNKNOWN
    require_dtype("the variable", c.handle_dtype(c.input_handle(0), CONTENTS), c.attr_dtype(dtype_attr))
    return contents(c, 0)


cdef int reference_variable(Context c) except -1 nogil:
    shape = c.attr_shape("shape")
    if shape == Shape.SCALAR and c.op_is("Variable"):  # it could not tell a scalar from an unknown rank
        return 0
    return c.set_output(0, declare(c, shape) if c.symbolic else shape)


cdef int resource_variable(Context c) except -1 nogil:
    declare(c, c.attr_shape("shape"))
    return c.set_output(0, Shape.SCALAR)


cdef int resource_variables(Context c) except -1 nogil:
    dtypes = c.attr_dtypes("dtypes")
    if dtypes.count != c.num_outputs or c.attr_length("shapes") != c.num_outputs:
        fail("it needs a dtype and a shape for each of its {} variables", c.num_outputs)
    for index in range(c.num_outputs):
        c.set_handle(index, c.handle(dtypes.items[index], c.attr_shape_at("shapes", index)))
    return scalars(c)


cdef int pass_nested_data(Context c) except -1 nogil:
    """The items after the first describe the variant that a variable holds."""
    handle = c.input_handle(0)
    if c.symbolic or c.handle_dtype(handle, CONTENTS) != DT_VARIANT:
        return 0
    nested = c.new_handle(c.handle_length(handle) - 1)
    for i in range(c.handle_length(nested)):
        c.set_handle_item(nested, i, c.handle_dtype(handle, i + 1), c.handle_shape(handle, i + 1))
    return c.set_handle(0, nested)


cdef int read(Context c) except -1 nogil:
    c.set_output(0, typed_contents(c, "dtype"))
    return pass_nested_data(c)


cdef int read_many(Context c) except -1 nogil:
    if c.num_inputs != c.num_outputs:
        fail("it reads {} variables into {} outputs", c.num_inputs, c.num_outputs)
    for index in range(c.num_outputs):
        held = c.handle_dtype(c.input_handle(index), CONTENTS)
        if held != DT_INVALID:
            require_dtype("a variable", held, c.output_dtype(index))
            c.set_output(index, contents(c, index))
    return 0


cdef int shape_of_variable(Context c) except -1 nogil:
    return c.set_output(0, c.vector(rank_as_size(c, contents(c, 0))))


cdef int count_up(Context c) except -1 nogil:
    if c.input_handle(0) == Handle.NONE and not c.symbolic and not c.produced_by(c.source(0), "Const"):
        fail("nothing is known of its variable")
    return c.set_output(0, c.with_rank(typed_contents(c, "T"), 0))


cdef int assign_reference(Context c) except -1 nogil:
    if c.symbolic:
        c.set_handle(0, c.input_handle(0))
    if c.attr_bool("validate_shape"):
        return c.set_output(0, c.merge(c.input(0), c.input(1)))
    if c.symbolic:
        note_unchecked_assignment(c)
    return c.set_output(0, c.input(1))


cdef int update_resource(Context c) except -1 nogil:
    c.merge(typed_contents(c, "dtype"), c.input(1))
    return 0


cdef int assign_resource(Context c) except -1 nogil:
    if not c.symbolic or c.attr_bool("validate_shape"):
        return update_resource(c)
    typed_contents(c, "dtype")
    # No check is the default here. Weights from outside, as from a checkpoint, are taken to fit.
    if not c.has_rank(c.input(1)):
        return 0
    if c.produced_by(c.source(1), "Placeholder") and not c.conflict(c.input(1), contents(c, 0)):
        return 0
    return note_unchecked_assignment(c)


cdef int gather(Context c) except -1 nogil:
    whole, batch_dims = typed_contents(c, "dtype"), c.attr_int("batch_dims")
    if not 0 <= batch_dims < MAX_RANK:
        fail("attr batch_dims cannot be {}", batch_dims)
    c.with_rank_at_least(whole, batch_dims + 1)
    picked = c.subshape(c.with_rank_at_least(c.input(1), batch_dims), batch_dims, END)
    leading = c.concatenate(c.subshape(whole, 0, batch_dims), picked)
    c.set_output(0, c.concatenate(leading, c.subshape(whole, batch_dims + 1, END)))
    return pass_nested_data(c)


cdef int gather_nd(Context c) except -1 nogil:
    whole = typed_contents(c, "dtype")
    if c.input_handle(0) == Handle.NONE and not c.symbolic:  # TensorFlow goes by the handle's own shape
        whole = c.input(0)
    return c.set_output(0, gathered_nd(c, whole))


cdef int updated(Context c, Shape variable) except -1 nogil:
    """An op on a reference hands it on; one on a resource has no output."""
    return c.set_output(0, variable) if c.num_outputs else 0


cdef int scatter(Context c) except -1 nogil:
    whole = typed_contents(c, "dtype") if c.num_outputs == 0 else c.input(0)
    rows = c.concatenate(c.input(1), c.subshape(whole, 1, END))
    if c.rank(c.input(2)) > 0:  # a scalar goes to every row
        c.merge(c.input(2), rows)
    return updated(c, whole)


cdef int scatter_nd(Context c) except -1 nogil:
    whole = contents(c, 0)
    check_scatter(c, whole, c.input(1), c.with_rank_at_least(c.input(2), 1))
    return updated(c, whole)


cdef bint checks_gradient(Context c) except -1 nogil:
    """For most updates of a resource, TensorFlow leaves that until they run."""
    if c.symbolic or c.input_dtype(0) != DT_RESOURCE:
        return True
    return c.op_is("ResourceApplyGradientDescent") or c.op_is("ResourceApplyProximalAdagrad")


cdef Shape whole_gradient(Context c, int index) except Shape.ERROR nogil:
    """A sparse one is some rows, and then their indices."""
    gradient = c.input(index) if checks_gradient(c) else Shape.UNKNOWN
    if index + 1 == c.num_inputs or not spells(c.signature.op.inputs[index + 1].name, "indices"):
        return gradient
    c.merge_dims(c.dim(c.with_rank_at_least(gradient, 1), 0), c.dim(c.ranked_input(index + 1, 1), 0))
    return c.replace_dim(gradient, 0, c.unknown())


cdef int optimise(Context c) except -1 nogil:
    """The variable and its slots come first. All else is scalar, but for the gradient and its indices."""
    shape = Shape.UNKNOWN
    arguments = c.signature.op.inputs
    for index in range(c.num_inputs):
        name = arguments[index].name
        if arguments[index].is_ref or arguments[index].dtype == DT_RESOURCE:
            shape = c.merge(shape, contents(c, index))
        elif spells(name, "grad") or spells(name, "delta"):
            shape = c.merge(shape, whole_gradient(c, index))
        elif spells(name, "lr_power") and spells(arguments[index - 1].name, "l2_shrinkage"):
            pass  # checked only when the op runs
        elif not spells(name, "indices"):
            c.ranked_input(index, 0)
    return updated(c, shape)


register(reference_variable, "Variable VariableV2")
define("-> @shape", "TemporaryVariable")
register(unchanged, "DestroyTemporaryVariable")
register(resource_variable, "VarHandleOp")
register(resource_variables, "_VarHandlesOp")
register(read, "ReadVariableOp")
register(read_many, "_ReadVariablesOp")
register(shape_of_variable, "VariableShape")
register(scalars, "IsVariableInitialized VarIsInitializedOp MutexV2 MutexLock")
register(unknown_shapes, "DestroyResourceOp DisableCopyOnRead ConsumeMutexLock")
define("[] -> []", "CountUpTo")
register(count_up, "ResourceCountUpTo")
register(assign_reference, "Assign")
define("S S -> S", "AssignAdd AssignSub")
register(assign_resource, "AssignVariableOp")
register(update_resource, "AssignAddVariableOp AssignSubVariableOp")
register(gather, "ResourceGather")
register(gather_nd, "ResourceGatherNd")
register(scatter, """
    ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterSub ScatterUpdate
    ResourceScatterAdd ResourceScatterDiv ResourceScatterMax ResourceScatterMin ResourceScatterMul
    ResourceScatterSub ResourceScatterUpdate
""")
register(scatter_nd, """
    ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdSub ScatterNdUpdate
    ResourceScatterNdAdd ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub
    ResourceScatterNdUpdate
""")

register(optimise, """
    ApplyAdaMax ApplyAdadelta ApplyAdagrad ApplyAdagradDA ApplyAdagradV2 ApplyAdam ApplyAddSign
    ApplyCenteredRMSProp ApplyFtrl ApplyFtrlV2 ApplyGradientDescent ApplyMomentum ApplyPowerSign
    ApplyProximalAdagrad ApplyProximalGradientDescent ApplyRMSProp ResourceApplyAdaMax ResourceApplyAdadelta
    ResourceApplyAdagrad ResourceApplyAdagradDA ResourceApplyAdagradV2 ResourceApplyAdam
    ResourceApplyAdamWithAmsgrad ResourceApplyAddSign ResourceApplyCenteredRMSProp ResourceApplyFtrl
    ResourceApplyFtrlV2 ResourceApplyGradientDescent ResourceApplyKerasMomentum ResourceApplyMomentum
    ResourceApplyPowerSign ResourceApplyProximalAdagrad ResourceApplyProximalGradientDescent
    ResourceApplyRMSProp ResourceSparseApplyAdadelta ResourceSparseApplyAdagrad ResourceSparseApplyAdagradDA
    ResourceSparseApplyAdagradV2 ResourceSparseApplyCenteredRMSProp ResourceSparseApplyFtrl
    ResourceSparseApplyFtrlV2 ResourceSparseApplyKerasMomentum ResourceSparseApplyMomentum
    ResourceSparseApplyProximalAdagrad ResourceSparseApplyProximalGradientDescent ResourceSparseApplyRMSProp
    SparseApplyAdadelta SparseApplyAdagrad SparseApplyAdagradDA SparseApplyAdagradV2
    SparseApplyCenteredRMSProp SparseApplyFtrl SparseApplyFtrlV2 SparseApplyMomentum
    SparseApplyProximalAdagrad SparseApplyProximalGradientDescent SparseApplyRMSProp
""")

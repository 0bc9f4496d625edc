"""Optimisers, which update a variable and its slots from a gradient."""

from graphcore._core.base.span cimport spells
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport register
from graphcore._core.rules.variables cimport contents, updated
from graphcore._core.wire.fields cimport DT_RESOURCE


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

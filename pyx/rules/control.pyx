"""Constants, placeholders, ops that hand a tensor on, control flow, calls of functions, and debugging."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport size
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.ops.conventions cimport FIRST_WITH_SCALAR_PLACEHOLDERS
from graphcore._core.rules.common cimport like_inputs, same_rank, scalars, unchanged, unknown_shapes
from graphcore._core.wire.fields cimport DT_RESOURCE


cdef int constant(Context c) except -1 nogil:
    stored = c.constant_attr()
    if not stored.is_checked:
        if not c.fully_known(stored.shape):
            fail("its value has an open shape")
        c.num_elements(stored.shape)
        stored.is_checked = True
    return c.set_output(0, stored.shape)


cdef int host_constant(Context c) except -1 nogil:
    return constant(c) if c.symbolic else 0


cdef int placeholder(Context c) except -1 nogil:
    shape = c.attr_shape("shape")
    if shape == Shape.SCALAR and c.producer < FIRST_WITH_SCALAR_PLACEHOLDERS:
        return 0
    return c.set_output(0, shape)


cdef int identities(Context c) except -1 nogil:
    """TensorFlow drops the handle data here."""
    for index in range(c.num_outputs if c.symbolic else 0):
        c.set_handle(index, c.input_handle(index))
    return like_inputs(c)


cdef int enter(Context c) except -1 nogil:
    if c.symbolic or c.attr_bool("is_constant"):
        return c.pass_through(0, 0)
    return c.set_handle(0, c.input_handle(0))


cdef int switch(Context c) except -1 nogil:
    c.ranked_input(1, 0)
    for index in range(c.num_outputs):
        c.pass_through(0, index)
    return 0


cdef int any_input(Context c, int first) except -1 nogil:
    """Output 0 is one of the inputs from `first` on."""
    shape = c.input(first)
    for index in range(first + 1, c.num_inputs):
        shape = c.relax(shape, c.input(index))
    return c.set_output(0, shape)


cdef int merge(Context c) except -1 nogil:
    any_input(c, 0)
    return c.set_output(1, Shape.SCALAR)


cdef int select_reference(Context c) except -1 nogil:
    c.ranked_input(0, 0)
    if c.symbolic:
        handle = c.input_handle(1)
        for index in range(2, c.num_inputs):
            handle = c.relax_handles(handle, c.input_handle(index))
        c.set_handle(0, handle)
        return any_input(c, 1)
    shape = c.input(1)
    for index in range(1, c.num_inputs):
        if not c.fully_known(c.input(index)) or c.conflict(shape, c.input(index)):
            return 0
    return c.set_output(0, shape)


cdef int branch(Context c) except -1 nogil:
    """Symbolic precision does not run this rule or the next: it infers the functions."""
    return apply(c, "-> @output_shapes") if c.attr_length("output_shapes") else 0


cdef int loop(Context c) except -1 nogil:
    return branch(c) if c.attr_length("output_shapes") else like_inputs(c)


cdef int bare_loop(Context c) except -1 nogil:
    return 0 if c.symbolic else like_inputs(c)


cdef int argument(Context c) except -1 nogil:
    """A function's argument, in a body that was saved as a graph. Private attrs describe a resource."""
    if c.output_dtype(0) != DT_RESOURCE:
        return 0
    if not c.has_attr("_handle_dtypes") or not c.has_attr("_handle_shapes"):
        return 0
    dtype = c.item(c.attr_dtypes("_handle_dtypes"), 0)
    return c.set_handle(0, c.handle(dtype, c.attr_shape_at("_handle_shapes", 0)))


cdef int gradient_of_function(Context c) except -1 nogil:
    cdef bint is_variable
    if c.num_inputs < c.num_outputs:
        fail("it has {} gradients for only {} inputs", c.num_outputs, c.num_inputs)
    for index in range(c.num_outputs):
        is_variable = c.input_dtype(index) == DT_RESOURCE
        c.set_output(index, c.handle_shape(c.input_handle(index), 0) if is_variable else c.input(index))
    return 0


cdef int map_function(Context c) except -1 nogil:
    if c.attr_length("output_shapes") != c.num_outputs:
        fail("it lists {} shapes for {} outputs", c.attr_length("output_shapes"), c.num_outputs)
    count = c.unknown()
    for index in range(c.input_length("arguments")):
        count = c.merge_dims(count, c.dim(c.with_rank_at_least(c.input(index), 1), 0))
    for index in range(c.num_outputs):
        c.set_output(index, c.prepend(count, c.attr_shape_at("output_shapes", index)))
    return 0


cdef int batch(Context c) except -1 nogil:
    for index in range(c.num_inputs):
        c.set_output(index, c.replace_dim(c.input(index), 0, c.unknown()))
    c.set_output(c.num_inputs, c.matrix(c.unknown(), size(3)))
    return c.set_output(c.num_inputs + 1, Shape.SCALAR)


cdef int unbatch_gradient(Context c) except -1 nogil:
    return c.set_output(0, same_rank(c, c.input(2)))


register(constant, "Const")
register(host_constant, "HostConst")
register(placeholder, "Placeholder")
define("-> @shape", "PlaceholderV2 ImmutableConst")
define("@shape -> @shape", "PlaceholderWithDefault")
register(unchanged, "Identity RefIdentity Snapshot StopGradient PreventGradient")
register(identities, "IdentityN")
register(unknown_shapes, "NoOp")
register(unchanged, """
    CheckNumerics CheckNumericsV2 DebugGradientIdentity DebugGradientRefIdentity DeepCopy GuaranteeConst
""")

register(enter, "Enter")
register(unchanged, "RefEnter Exit RefExit NextIteration RefNextIteration")
register(switch, "Switch RefSwitch _SwitchN")
register(merge, "Merge RefMerge")
register(select_reference, "RefSelect")
define("[] -> []", "LoopCond")

register(branch, "If StatelessIf Case StatelessCase")
register(loop, "While StatelessWhile")
register(bare_loop, "_While")
register(like_inputs, "_XlaMerge")
register(argument, "_Arg")
register(gradient_of_function, "SymbolicGradient")
register(map_function, "MapDefun")
define("-> @shape", "FakeParam")
register(scalars, "ToBool DeviceIndex Timestamp")
register(unknown_shapes, """
    PartitionedCall StatefulPartitionedCall RemoteCall BatchFunction For PyFunc PyFuncStateless EagerPyFunc
    _If _DeviceArg _Retval _DeviceRetval _ArrayToList _ListToArray Abort Assert ControlTrigger SyncDevice Fact
    RpcCall RpcCheckStatus RpcClient RpcGetValue RpcServer RpcServerRegister RpcServerStart
    DeleteRpcFutureResource
""")

register(batch, "Batch")
define("[?,S] -> [?,S]", "Unbatch")
register(unbatch_gradient, "UnbatchGrad")

register(unchanged, "Print Copy CopyHost CheckPinned DebugIdentity DebugIdentityV2 DebugIdentityV3")
define("[]", "PrintV2")
register(scalars, "DebugNanCount")
register(unknown_shapes, "DebugNumericSummary DebugNumericSummaryV2")

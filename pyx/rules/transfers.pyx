"""Ops whose results come from outside the graph: another device, the host, or a compiled program."""

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport literal
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport input_with_known_rank, scalars, unknown_shapes
from graphcore._core.wire.attrs cimport FUNC_KIND
from graphcore._core.wire.fields cimport FUNC_NAME
from graphcore._core.wire.reader cimport bytes_field


cdef Shape static(Context c, Shape declared) except Shape.ERROR nogil:
    """XLA needs every size, and reads a shape that lists none as a scalar's."""
    if not c.has_rank(declared):
        return Shape.SCALAR
    if not c.fully_known(declared):
        fail("it declares a shape with an unknown size")
    return declared


cdef int static_shape(Context c) except -1 nogil:
    return c.set_output(0, static(c, c.attr_shape("shape")))


cdef int shard_to_full(Context c) except -1 nogil:
    return c.set_output(0, static(c, c.attr_shape("full_shape")))


cdef int static_shapes(Context c) except -1 nogil:
    apply(c, "-> @result_shapes")
    for index in range(c.num_outputs):
        c.set_output(index, static(c, c.output(index)))
    return 0


cdef int set_leading_outputs(Context c, const char* name) except -1 nogil:
    """From a list of shapes that may stop short."""
    count = c.attr_length(name)
    if count > c.num_outputs:
        fail_on(literal(name), "attr {name} lists {} shapes for {} outputs", count, c.num_outputs)
    for index in range(count):
        c.set_output(index, c.attr_shape_at(name, index))
    return 0


cdef int infeed_tuple(Context c) except -1 nogil:
    return set_leading_outputs(c, "shapes")


cdef int call_module(Context c) except -1 nogil:
    return set_leading_outputs(c, "Sout")


cdef int split_allocation(Context c) except -1 nogil:
    if not c.attr_length("shapes"):
        fail("attr shapes lists no shape")
    return set_leading_outputs(c, "shapes")


cdef int outfeed_tuple_from(Context c) except -1 nogil:
    input_with_known_rank(c, 0)
    return apply(c, "[] -> @shapes")


cdef int host_compute(Context c) except -1 nogil:
    """The declared shapes count only if no function is named to infer them."""
    function = c.single_attr("shape_inference_graph", FUNC_KIND).spans[0]
    return 0 if bytes_field(function, FUNC_NAME).size else apply(c, "-> @shapes")


# Between devices, and between a device and its host.
register(static_shape, "XlaRecv TPUDummyInput")
register(shard_to_full, "XlaSpmdShardToFullShape")
register(infeed_tuple, "InfeedDequeueTuple")
register(outfeed_tuple_from, "OutfeedDequeueTupleV2")
register(host_compute, "XlaHostCompute")
register(scalars, "Prelinearize PrelinearizeTuple")
register(unknown_shapes, """
    Send Recv _Send _Recv _HostSend _HostRecv XlaSend XlaSendToHost _XlaSendFromHost _XlaSendFromHostV2
    _XlaRecvAtHost _XlaRecvAtHostV2 _XlaHostComputeMlir InfeedEnqueue InfeedEnqueueTuple
    InfeedEnqueuePrelinearizedBuffer OutfeedEnqueue OutfeedEnqueueTuple
""")
define("-> @shape", "InfeedDequeue OutfeedDequeue OutfeedDequeueV2 XlaRecvFromHost")
define("-> @shapes", "OutfeedDequeueTuple")

# Buffers that the runtime allocates ahead.
register(split_allocation, "_ScopedAllocatorSplit")
define("-> @shape", "_ScopedAllocator _ScopedAllocatorConcat _ParallelConcatStart")

# Compiled programs. A TPU program's key has three parts.
register(call_module, "XlaCallModule")
register(static_shape, "XlaCustomCall")
register(static_shapes, "XlaCustomCallV2")
register(scalars, "TPUCompilationResult")
register(unknown_shapes, """
    XlaLaunch XlaLaunchV2 _XlaCompile _XlaRun MlirPassthroughOp TPUPartitionedCall TPUCompileSucceededAssert
""")
define("-> [] [3] []", "TPUCompile")
define("-> [] [3]", "_TPUCompileMlir")
define("-> [3]", "_XlaCompileMlirPlaceholderProgramKey")
define("? [3] -> ?", "TPUExecute TPUExecuteAndUpdateVariables")

# Setting up a TPU system, and asking about it.
register(scalars, "ShutdownTPUSystem TPURoundRobin WorkerHeartbeat GetTpuTaskId GlobalIterId")
register(unknown_shapes, """
    ConfigureDistributedTPU ShutdownDistributedTPU _ShutdownDistributedTPU UpdateTaskIdAndGlobalCoreArray
    _DisconnectHostFromDistributedTPUSystem
""")
define("-> [?]", "ConfigureAndInitializeGlobalTPU TPUOrdinalSelector")
define("[] -> []", "_ConfigureDistributedTPU")
define("[] -> [?]", "_InitializeHostForDistributedTPU")
define("[?] -> []", "_WaitForDistributedTPU")
define("[]", "_SetGlobalTPUArray DTensorSetGlobalTPUArray")

"""Ops that TensorFlow keeps for itself: for its runtime, its reduced instruction set and its tests."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport scalars, unchanged, unknown_shapes


cdef enum:
    PREVIOUS_PRODUCER = 2473  # one before that of the TensorFlow whose ops are in the table


cdef int ahead_of_time_variable(Context c) except -1 nogil:
    c.set_handle(0, c.handle(c.attr_dtype("dtype"), c.attr_shape("shape")))
    return c.set_output(0, Shape.SCALAR)


cdef int same_shapes(Context c) except -1 nogil:
    """Nothing is broadcast. TensorFlow compares sizes only if it knows them all."""
    left, right = c.input(0), c.input(1)
    if c.symbolic:
        return c.set_output(0, c.merge(left, right))
    if c.rank(left) != c.rank(right):
        fail("its inputs must be known to have one rank")
    if c.fully_known(left) and c.fully_known(right):
        c.merge(left, right)
    return c.set_output(0, left)


cdef int requires_older_graph(Context c) except -1 nogil:
    if c.producer != PREVIOUS_PRODUCER:
        fail("it exists only in graphs of version {}, not {}", PREVIOUS_PRODUCER, c.producer)
    return c.set_output(0, Shape.SCALAR)


# The runtime, and tools that instrument a graph.
register(ahead_of_time_variable, "_XlaAotOnlyVarHandleOp")
register(unchanged, """
    _EagerConst _HostCast _ParallelConcatUpdate _TensorToHashBucketFast _UnaryOpsComposition
""")
register(unknown_shapes, "CalibrationStatisticsSaver DumpTensor NegTrain Skipgram")
define("S -> S [] [] [@num_bins]", "CustomAggregator")

# The reduced instruction set.
register(same_shapes, "RiscAdd RiscBinaryComparison RiscDiv RiscMax RiscMin RiscMul RiscPow RiscRem RiscSub")
register(unchanged, """
    RiscAbs RiscCast RiscCeil RiscCos RiscExp RiscFloor RiscImag RiscIsFinite RiscLog RiscLogicalNot RiscNeg
    RiscReal RiscSign RiscSort RiscUnary RiscBinaryArithmetic
""")
register(unknown_shapes, """
    RiscBitcast RiscBroadcast RiscCholesky RiscCondition RiscConv RiscFft RiscGather RiscLogicalAnd
    RiscLogicalOr RiscPad RiscPool RiscReduce RiscReshape RiscReverse RiscScatter RiscShape RiscSqueeze
    RiscTranspose RiscTriangularSolve RiscWhile
""")
define("-> $0", "RiscRandomUniform")

# TensorFlow's own tests.
register(requires_older_graph, "RequiresOlderGraphVersion")
define("[?] -> []", "KernelLabelRequired")
define("? S -> S", "SleepIdentityOp")  # TensorFlow gives the shape of the delay, which is false
register(scalars, """
    DevicePlacementOp DtypeWithDefaultOp GraphDefVersion IsResourceHandleRefCounting IsTensorFloat32Enabled
    KernelLabel MakeWeakResourceHandle ResourceInitializedOp StubResourceHandleOp
""")
register(unknown_shapes, """
    A Attr AttrBool AttrBoolList AttrDefault AttrEmptyListDefault AttrEnum AttrEnumList AttrFloat
    AttrListDefault AttrListMin AttrListTypeDefault AttrMin AttrPartialShape AttrPartialShapeList AttrShape
    AttrShapeList AttrTypeDefault B Binary ComplexStruct ConstructionFails CopyOp DefaultAttrs
    FiveFloatOutputs FloatInput FloatOutput FloatOutputStringOutput Foo1 Foo2 Foo3 FuncAttr FuncListAttr
    GetDeadline InPolymorphicTwice Int64Output IntAttr IntInput IntInputFloatInput IntInputIntOutput
    IntOutput IntOutputFloatOutput ListInput ListOutput MixedStruct NInPolymorphicTwice NInTwice
    NInTwoTypeVariables NIntsIn NIntsOut NIntsOutDefault NPolymorphicIn NPolymorphicOut
    NPolymorphicOutDefault NPolymorphicRestrictIn NPolymorphicRestrictOut Namespace>TestStringOutput None
    Old OpWithDefaultAttr OpWithFutureDefaultAttr OutT OutTypeList OutTypeListRestrict Polymorphic
    PolymorphicDefaultOut PolymorphicOut RefIn RefInputFloatInput RefInputFloatInputIntOutput
    RefInputIntInput RefOut RefOutput RefOutputFloatOutput ReservedAttr ReservedInput ResourceCreateOp
    ResourceUsingOp Restrict Simple SimpleStruct SleepOp StringListAttr TestAttr TestStringOutput
    TwoFloatInputs TwoFloatInputsFloatOutput TwoFloatInputsIntOutput TwoFloatOutputs TwoIntInputs
    TwoIntOutputs TwoRefsIn TypeList TypeListRestrict TypeListTwice Unary
""")

"""Element-wise maths, comparisons and selection."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, known
from graphcore._core.dims.handles cimport Handle
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport register
from graphcore._core.rules.common cimport broadcasting, merged_inputs, unchanged
from graphcore._core.rules.lists cimport with_other_values
from graphcore._core.wire.fields cimport DT_VARIANT


cdef int equality(Context c) except -1 nogil:
    """Operands that do not broadcast may be allowed, and then give one scalar answer."""
    cdef bint in_doubt = False
    if c.attr_bool("incompatible_shape_error"):
        return broadcasting(c)
    x, y = c.input(0), c.input(1)
    for axis in range(-min(c.rank(x), c.rank(y)), 0):
        a, b = c.dim(x, axis), c.dim(y, axis)
        if a == b or a == Dim.ONE or b == Dim.ONE:
            continue
        if known(a) and known(b):
            return c.set_output(0, Shape.SCALAR)
        if (known(a) or known(b)) and not c.symbolic:  # TensorFlow looks no further
            return 0
        in_doubt = True
    return 0 if in_doubt else broadcasting(c)


cdef int approximate_equal(Context c) except -1 nogil:
    both = c.merge(c.input(0), c.input(1))
    return c.set_output(0, both if c.symbolic else c.input(0))


cdef int betainc(Context c) except -1 nogil:
    """Each operand is a scalar, or has the shape of the result."""
    shape = Shape.UNKNOWN
    cdef int scalars = 0
    for index in range(3):
        if c.rank(c.input(index)) == 0:
            scalars += 1
        else:
            shape = c.merge(shape, c.input(index))
    return c.set_output(0, Shape.SCALAR if scalars == 3 else shape)


cdef Handle merge_handles(Context c, Handle a, Handle b) except Handle.ERROR nogil:
    if a == Handle.NONE or b == Handle.NONE or a == b:
        return b if a == Handle.NONE else a
    if c.handle_length(a) != c.handle_length(b):
        fail("its inputs hold {} and {} tensors", c.handle_length(a), c.handle_length(b))
    merged = c.new_handle(c.handle_length(a))
    for item in range(c.handle_length(a)):
        if c.handle_dtype(a, item) != c.handle_dtype(b, item):
            fail("its inputs hold different dtypes as their tensor {}", item)
        shape = c.merge(c.handle_shape(a, item), c.handle_shape(b, item))
        c.set_handle_item(merged, item, c.handle_dtype(a, item), shape)
    return merged


cdef int add_n(Context c) except -1 nogil:
    handle = Handle.NONE
    if c.output_dtype(0) == DT_VARIANT:
        for index in range(c.num_inputs):
            if c.symbolic and index:  # lists add up by element, and an unwritten one gives way
                handle = with_other_values(c, c.relax_handles(handle, c.input_handle(index)))
            else:
                handle = merge_handles(c, handle, c.input_handle(index))
        c.set_handle(0, handle)
    return c.set_output(0, merged_inputs(c, c.num_inputs))


cdef int accumulate_n(Context c) except -1 nogil:
    return c.set_output(0, merged_inputs(c, c.num_inputs) if c.symbolic else c.attr_shape("shape"))


cdef int select_handle(Context c) except -1 nogil:
    """The result is one handle or the other, so only what they share is known of it."""
    return c.set_handle(0, c.relax_handles(c.input_handle(1), c.input_handle(2)))


cdef int select(Context c) except -1 nogil:
    """The condition is a scalar, picks rows, or picks elements."""
    condition = c.input(0)
    shape = c.merge(c.input(1), c.input(2))
    if c.rank(condition) == 1 and c.has_rank(shape):
        by_rows = c.merge_prefix(shape, condition)
        shape = by_rows if c.symbolic else shape
    elif c.rank(condition) > 1 and (c.has_rank(shape) or c.symbolic):
        shape = c.merge(shape, condition)
    select_handle(c)
    return c.set_output(0, shape)


cdef int select_broadcasting(Context c) except -1 nogil:
    select_handle(c)
    return c.set_output(0, c.broadcast(c.input(0), c.broadcast(c.input(1), c.input(2))))


cdef int cross(Context c) except -1 nogil:
    both = c.merge(c.input(0), c.input(1))
    last = c.with_value(c.dim(both, -1), 3)
    return c.set_output(0, c.replace_dim(both, -1, last) if c.symbolic else both)


register(unchanged, """
    Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1
    BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Bucketize Cast Ceil ClipByValue ComplexAbs Conj
    Cos Cosh Dawsn Digamma Erf Erfc Erfinv Exp Expint Expm1 Floor FresnelCos FresnelSin Imag Inv InvGrad
    Invert IsFinite IsInf IsNan Lgamma Log Log1p LogicalNot Ndtri Neg PopulationCount Real Reciprocal
    ReciprocalGrad Rint Round Rsqrt RsqrtGrad Sigmoid SigmoidGrad Sign Sin Sinh Spence Sqrt SqrtGrad Square
    Tan Tanh TanhGrad
""")
register(broadcasting, """
    Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan FloorDiv FloorMod Greater
    GreaterEqual Igamma IgammaGradA Igammac LeftShift Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod
    Mul MulNoNan NextAfter Polygamma Pow RandomGammaGrad RealDiv RightShift SquaredDifference Sub TruncateDiv
    TruncateMod Xdivy Xlog1py Xlogy Zeta
""")
register(equality, "Equal NotEqual")
register(approximate_equal, "ApproximateEqual")
register(betainc, "Betainc")
register(add_n, "AddN")
register(accumulate_n, "AccumulateNV2")
register(select, "Select")
register(select_broadcasting, "SelectV2")
register(cross, "Cross")

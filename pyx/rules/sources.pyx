"""Constants, placeholders, and ops that hand a tensor on."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport like_inputs, unchanged, unknown_shapes


cdef enum:
    LAST_WITHOUT_SCALAR_PLACEHOLDERS = 21  # up to this producer, [] meant an unknown rank


cdef int constant(Context c) except -1 nogil:
    shape = c.constant_attr("value").shape
    if not c.fully_known(shape):
        fail("its value has an open shape")
    c.num_elements(shape)
    return c.set_output(0, shape)


cdef int host_constant(Context c) except -1 nogil:
    return constant(c) if c.symbolic else 0


cdef int placeholder(Context c) except -1 nogil:
    shape = c.attr_shape("shape")
    if shape == Shape.SCALAR and c.producer <= LAST_WITHOUT_SCALAR_PLACEHOLDERS:
        return 0
    return c.set_output(0, shape)


cdef int identities(Context c) except -1 nogil:
    """TensorFlow drops the handle data here."""
    for index in range(c.num_outputs if c.symbolic else 0):
        c.set_handle(index, c.input_handle(index))
    return like_inputs(c)


register(constant, "Const")
register(host_constant, "HostConst")
register(placeholder, "Placeholder")
define("-> @shape", "PlaceholderV2")
define("@shape -> @shape", "PlaceholderWithDefault")
register(unchanged, "Identity RefIdentity Snapshot StopGradient PreventGradient")
register(identities, "IdentityN")
register(unknown_shapes, "NoOp")
define("-> @shape", "ImmutableConst")
register(unchanged, """
    CheckNumerics CheckNumericsV2 DebugGradientIdentity DebugGradientRefIdentity DeepCopy GuaranteeConst
""")

"""The narrow dtypes, which TensorFlow keeps in `tf.experimental` and `tf.dtypes.experimental`."""

from graphcore._core.views.dtype import as_dtype
from graphcore.public_names import module_getattr

TYPE_CHECKING = False  # importing typing would slow every start

float4_e2m1fn = as_dtype("float4_e2m1fn")
float8_e4m3b11fnuz = as_dtype("float8_e4m3b11fnuz")
float8_e4m3fn = as_dtype("float8_e4m3fn")
float8_e4m3fnuz = as_dtype("float8_e4m3fnuz")
float8_e5m2 = as_dtype("float8_e5m2")
float8_e5m2fnuz = as_dtype("float8_e5m2fnuz")
int2 = as_dtype("int2")
int4 = as_dtype("int4")
uint2 = as_dtype("uint2")
uint4 = as_dtype("uint4")

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = module_getattr(__name__)

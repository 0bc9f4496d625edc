"""Every dtype by name. Reference dtypes are `as_dtype("float32_ref")` and so on."""

from graphcore import experimental as experimental
from graphcore._core.views.dtype import DType as DType
from graphcore._core.views.dtype import as_dtype as as_dtype
from graphcore.experimental import *  # noqa: F403
from graphcore.public_names import module_getattr

TYPE_CHECKING = False  # importing typing would slow every start


bfloat16 = as_dtype("bfloat16")
bool = as_dtype("bool")
complex128 = as_dtype("complex128")
complex64 = as_dtype("complex64")
float16 = as_dtype("float16")
float32 = as_dtype("float32")
float64 = as_dtype("float64")
int16 = as_dtype("int16")
int32 = as_dtype("int32")
int64 = as_dtype("int64")
int8 = as_dtype("int8")
qint16 = as_dtype("qint16")
qint32 = as_dtype("qint32")
qint8 = as_dtype("qint8")
quint16 = as_dtype("quint16")
quint8 = as_dtype("quint8")
resource = as_dtype("resource")
string = as_dtype("string")
uint16 = as_dtype("uint16")
uint32 = as_dtype("uint32")
uint64 = as_dtype("uint64")
uint8 = as_dtype("uint8")
variant = as_dtype("variant")

double = float64
half = float16

QUANTIZED_DTYPES = frozenset(
    twin for dtype in (qint8, qint16, qint32, quint8, quint16) for twin in (dtype, dtype._as_ref)
)

if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = module_getattr(__name__)
    __all__ = [name for name, value in globals().items() if isinstance(value, DType)]
    __all__ += ["QUANTIZED_DTYPES", "DType", "as_dtype", "experimental"]

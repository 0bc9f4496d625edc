import pickle

import ml_dtypes
import numpy as np
import pytest

from graphcore import dtypes
from graphcore.dtypes import DType, as_dtype


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("half", "float16"),
        ("double_ref", "float64_ref"),
        (14, "bfloat16"),
        (133, "float4_e2m1fn_ref"),
        (float, "float32"),
        (bool, "bool"),
        (np.uint16, "uint16"),
        (np.dtype("U3"), "string"),
        (np.dtype([("qint8", "i1")]), "qint8"),
        (ml_dtypes.int4, "int4"),
        (DType(9), "int64"),
    ],
)
def test_spellings_give_the_one_object(spelling, name):
    assert as_dtype(spelling) is as_dtype(name)
    assert as_dtype(spelling).name == name
    assert as_dtype(name) == spelling


@pytest.mark.parametrize("value", [0, 34, 100, -1, 2**70, "float33", None, int, [], np.dtype([("a", "i1")])])
def test_what_is_no_dtype_is_refused_and_unequal(value):
    with pytest.raises(TypeError, match="does not name a dtype"):
        as_dtype(value)
    assert dtypes.float32 != value


def test_reference_dtypes():
    ref = as_dtype("float32_ref")
    assert (ref.as_datatype_enum, ref.base_dtype, ref.is_floating) == (101, dtypes.float32, True)
    assert dtypes.float32.is_compatible_with(ref)
    assert not ref.is_compatible_with(dtypes.float32)


def test_ranges():
    assert (dtypes.int4.min, dtypes.uint8.max, dtypes.half.max) == (-8, 255, 65504)
    with pytest.raises(TypeError, match="string has no lowest"):
        _ = dtypes.string.min


def test_printing_and_pickling():
    assert (str(dtypes.half), repr(dtypes.half)) == ("<dtype: 'float16'>", "tf.float16")
    assert pickle.loads(pickle.dumps(dtypes.qint8)) is dtypes.qint8

import subprocess
import sys

import numpy as np
import pytest
from google.protobuf import text_format

from graphcore import Graph, dtypes
from graphcore.messages import AttrValue, TensorProto, TensorShapeProto
from graphcore.tensors import make_ndarray, make_tensor_proto, tensor_bytes


def tensor(dtype, shape, body):
    proto = TensorProto(dtype=dtype, tensor_shape={"dim": [{"size": size} for size in shape]})
    return text_format.Merge(body, proto)


@pytest.mark.parametrize(
    ("dtype", "shape", "body", "expected"),
    [
        ("DT_FLOAT", [2], r'tensor_content: "\000\000\200?\000\000 \300"', [1, -2.5]),
        ("DT_INT32", [4], "int_val: [7, 8]", [7, 8, 8, 8]),
        ("DT_INT64", [1, 2], "", [[0, 0]]),
        ("DT_HALF", [2], "half_val: 14336", [0.5, 0.5]),
        ("DT_BFLOAT16", [], "half_val: 49184", -2.5),
        ("DT_FLOAT8_E5M2", [2], 'float8_val: "<"', [1, 1]),
        ("DT_INT4", [2], "int_val: -8", [-8, -8]),
        ("DT_QUINT8", [2], "int_val: 255", [(255,), (255,)]),
        ("DT_COMPLEX64", [2], "scomplex_val: [1, 2]", [1 + 2j, 1 + 2j]),
        ("DT_STRING", [2], r'string_val: "a\000"', [b"a\0", b"a\0"]),
        ("DT_STRING", [2], "", [b"", b""]),
        ("DT_STRING", [2], r'tensor_content: "\001\002abc"', [b"a", b"bc"]),
    ],
)
def test_reading(dtype, shape, body, expected):
    array = make_ndarray(tensor(dtype, shape, body))
    assert array.tolist() == expected
    assert array.flags.writeable


@pytest.mark.parametrize(
    ("dtype", "shape", "body", "cause"),
    [
        ("DT_FLOAT", [2], 'tensor_content: "abcd"', "needs 8 bytes of content, but has 4"),
        ("DT_FLOAT", [2**40], "float_val: 1", "the limit is"),
        ("DT_FLOAT", [-1], "float_val: 1", "negative size"),
        ("DT_FLOAT", [1], "float_val: [1, 2]", "lists 2"),
        ("DT_INT8", [], "int_val: 300", "300 does not fit in int8"),
        ("DT_INT8", [100], "int_val: 300 " * 100, "300 does not fit in int8"),
        ("DT_COMPLEX64", [], "scomplex_val: 1", "pairs"),
        ("DT_STRING", [1], r'tensor_content: "\005ab"', "claim 5 bytes"),
    ],
)
def test_malformed_tensors(dtype, shape, body, cause):
    with pytest.raises(ValueError, match=cause):
        make_ndarray(tensor(dtype, shape, body))


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (3, {}, ("DT_INT32", [], "int_val: 3")),
        ([np.array(2.5), np.array(1)], {"shape": [3]}, ("DT_FLOAT", [3], "float_val: [2.5, 1]")),
        (2**40, {}, ("DT_INT64", [], "int64_val: 1099511627776")),
        (0.5, {"shape": [2, 2]}, ("DT_FLOAT", [2, 2], "float_val: 0.5")),
        (np.float64(0.5), {}, ("DT_DOUBLE", [], "double_val: 0.5")),
        ([1, 2], {"dtype": "int8"}, ("DT_INT8", [2], r'tensor_content: "\001\002"')),
        ([True, False], {}, ("DT_BOOL", [2], "bool_val: [true, false]")),
        (["é", b"\0"], {}, ("DT_STRING", [2], r'string_val: ["\303\251", "\000"]')),
        (-np.inf, {"dtype": dtypes.half}, ("DT_HALF", [], "half_val: 64512")),
        ([], {"dtype": dtypes.int32}, ("DT_INT32", [0], "")),
    ],
)
def test_writing(values, options, expected):
    proto = tensor(*expected)
    assert make_tensor_proto(values, **options) == proto
    assert tensor_bytes(values, **options) == (proto.SerializeToString(), dtypes.as_dtype(proto.dtype))


@pytest.mark.parametrize(
    "dtype", ["float32", "int64", "bool", "int8", "uint16", "bfloat16", "int4", "string"]
)
def test_long_lists(dtype):
    values = np.array([b"a", b""] * 50, object) if dtype == "string" else np.arange(100) % 2
    proto = make_tensor_proto(values, dtype, shape=[101])
    assert make_ndarray(proto).tolist() == [*values, values[-1]]
    proto.tensor_shape.dim[0].size = 100
    array = make_ndarray(proto)
    assert (array.tolist(), dtypes.as_dtype(array.dtype).name) == (values.tolist(), dtype)
    assert array.flags.writeable


@pytest.mark.parametrize(
    ("dtype", "field", "ends"),
    [
        ("DT_INT4", "int_val", [-8, 7]),
        ("DT_INT8", "int_val", [-128, 127]),
        ("DT_QUINT8", "int_val", [0, 255]),
        ("DT_INT16", "int_val", [-32768, 32767]),
        ("DT_UINT16", "int_val", [0, 65535]),
        ("DT_HALF", "half_val", [0, 65535]),
    ],
)
def test_a_long_list_is_read_and_checked_as_a_short_one_is(dtype, field, ends):
    short, long = (make_ndarray(tensor(dtype, [2 * n], f"{field}: {ends * n}")) for n in (1, 50))
    assert (long.dtype, long.tobytes()) == (short.dtype, short.tobytes() * 50)
    for outside in ends[0] - 1, ends[1] + 1:
        with pytest.raises(ValueError, match=f"{outside} does not fit"):
            make_ndarray(tensor(dtype, [101], f"{field}: {[*ends * 50, outside]}"))


def test_a_long_list_of_complex_numbers():
    array = make_ndarray(tensor("DT_COMPLEX64", [51], f"scomplex_val: {list(range(100))}"))
    assert array[[0, 49, 50]].tolist() == [1j, 98 + 99j, 98 + 99j]
    for count, cause in (101, "pairs"), (104, "lists 52"):
        with pytest.raises(ValueError, match=cause):
            make_ndarray(tensor("DT_COMPLEX64", [51], f"scomplex_val: {[1] * count}"))


def test_a_very_long_list_gives_an_ordinary_array():
    proto = make_tensor_proto(0.0, shape=[10**6])
    proto.float_val.extend(range(1, 10**6))
    array = make_ndarray(proto)
    array += 1
    assert np.array_equal(array, np.arange(1, 10**6 + 1))


def test_python_values_need_no_numpy():
    script = (
        "import sys, graphcore; list(map(graphcore.make_tensor_proto, [1, [[0.5]], 'a', True, 1j]));"
        "assert not {'numpy', 'ml_dtypes'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_list_that_holds_itself():
    values = []
    values.append(values)
    with pytest.raises(ValueError, match="ragged"):
        make_tensor_proto(values)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([2**40], "int32"),
        (-1, "uint64"),
        (8, "int4"),
        (2**64, None),
        ([-1, 2**63], None),
        (1e300, None),
        (10**400, "float64"),
        (1e6, "float16"),
        (np.inf, "float8_e4m3fn"),
        (100, "float4_e2m1fn"),
        (1e300j, "complex64"),
        (np.array([1, -1e6], np.float32), "float16"),
        (np.array([np.nan]), "float4_e2m1fn"),
        (10**400, "complex64"),
        (np.array([300]), "quint8"),
        (np.array([1.5]), "int32"),
        (np.array([2.0**63]), "int64"),
        (np.array([np.nan]), "int32"),
        (np.array([1j]), "float32"),
    ],
)
def test_values_are_never_silently_changed(values, dtype):
    with pytest.raises(ValueError, match="does not fit"):
        make_tensor_proto(values, dtype)


@pytest.mark.parametrize(
    ("values", "options", "error", "cause"),
    [
        ([1, 2, 3], {"shape": [2]}, ValueError, "3 values were given"),
        ([[1], [2, 3]], {}, ValueError, "ragged"),
        ([[], [1]], {}, ValueError, "ragged"),
        ([1, np.ones(2)], {}, ValueError, "ragged"),
        (None, {}, ValueError, "None"),
        ([1.5], {"dtype": "int32"}, TypeError, "the float 1.5"),
        (["a", 1], {}, TypeError, "both strings and numbers"),
        ([1, 2], {"shape": [2, 1], "verify_shape": True}, TypeError, "was asked for"),
        ([1, 2], {"shape": [3], "allow_broadcast": True}, TypeError, "was asked for"),
    ],
)
def test_bad_values(values, options, error, cause):
    with pytest.raises(error, match=cause):
        make_tensor_proto(values, **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("list {}", []),
        ('s: "a"', b"a"),
        ("type: DT_HALF", dtypes.half),
        ("list { type: [DT_BOOL] }", [dtypes.bool]),
        ("list { i: [1, 2] }", [1, 2]),
        ("shape { unknown_rank: true }", TensorShapeProto(unknown_rank=True)),
    ],
)
def test_get_attr(text, expected):
    op = Graph().create_op("NoOp", [], attrs={"_note": text_format.Parse(text, AttrValue())})
    assert repr(op.get_attr("_note")) == repr(expected)

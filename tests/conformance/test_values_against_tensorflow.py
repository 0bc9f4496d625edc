"""Each expression must give the same text, or the same class of error, with either library."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from graphcore.io import gfile as io_gfile

from graphcore import messages
from graphcore._core.views.dimension import Dimension
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.devices import DeviceSpec
from graphcore.dtypes import as_dtype
from graphcore.tensors import make_ndarray, make_tensor_proto

tf = pytest.importorskip("tensorflow").compat.v1

OURS = SimpleNamespace(
    as_dtype=as_dtype,
    DeviceSpec=DeviceSpec,
    Dimension=Dimension,
    TensorShape=TensorShape,
    io=SimpleNamespace(gfile=io_gfile),
    make_ndarray=make_ndarray,
    make_tensor_proto=make_tensor_proto,
)


def outcome(expression, library, *arguments):
    try:
        return repr(expression(library, *arguments))
    except Exception as error:
        return type(error).__name__


def assert_alike(expression, *choices):
    cases = list(itertools.product(*choices))
    results = [(case, outcome(expression, OURS, *case), outcome(expression, tf, *case)) for case in cases]
    assert [result for result in results if result[1] != result[2]] == []


def test_dtypes():
    numbers = set(range(140)) - {107}  # TensorFlow spells string_ref's numpy type np.object_, not object
    properties = ["name", "size", "as_numpy_dtype", "min", "max", "limits", "base_dtype", "real_dtype"]
    properties += [
        name for name in dir(tf.DType) if name.startswith("is_") and not callable(getattr(tf.int8, name))
    ]
    assert_alike(lambda library, number, name: getattr(library.as_dtype(number), name), numbers, properties)


SHAPES = [None, [], [3], [None], [3, None], [None, 4], [3, 4], [2, 0]]


def test_shapes():
    def call(library, method, dims, argument):
        return getattr(library.TensorShape(dims), method)(argument)

    def call_with_shape(library, method, dims, other):
        return call(library, method, dims, library.TensorShape(other))

    methods = [
        "merge_with",
        "concatenate",
        "is_compatible_with",
        "is_subtype_of",
        "most_specific_compatible_shape",
    ]
    methods += ["assert_same_rank", "assert_is_compatible_with", "__eq__", "__ne__", "__add__", "__radd__"]
    assert_alike(call_with_shape, methods, SHAPES, SHAPES)
    assert_alike(
        call, ["with_rank", "with_rank_at_least", "with_rank_at_most", "assert_has_rank"], SHAPES, range(3)
    )
    slices = itertools.starmap(slice, itertools.product([None, -1, 0, 1, 3], [None, -1, 0, 2], [None, 2]))
    assert_alike(call, ["__getitem__"], SHAPES, [0, -1, 2, *slices])


def test_dimensions():
    methods = [
        f"__{name}__"
        for name in [
            "add",
            "radd",
            "sub",
            "rsub",
            "mul",
            "floordiv",
            "rfloordiv",
            "mod",
            "rmod",
            "eq",
            "ne",
            "lt",
            "ge",
        ]
    ]
    sizes = [None, 0, 3, 7]
    assert_alike(
        lambda library, method, size, other: getattr(library.Dimension(size), method)(other),
        [*methods, "merge_with", "is_compatible_with"],
        sizes,
        sizes,
    )


def test_devices():
    pieces = ["", "cpu", "/GPU:*", "/tpu:1", "/epu:0", "/custom:2", "/npu:0", "/device:gpu:1", "/device:X:*"]
    pieces += ["/device:X", "/job:a", "/job", "/task:1", "/replica:0", "/cpu:0:1"]
    assert_alike(lambda library, a, b: library.DeviceSpec.from_string(f"{a}/{b}"), pieces, pieces)


def round_trip(library, *arguments):
    proto = library.make_tensor_proto(*arguments)
    array = library.make_ndarray(proto)
    if array.dtype == object:  # TensorFlow pads with text where a string tensor lists nothing
        array[array == ""] = b""
    return proto.SerializeToString(), array.dtype, array.tolist()


def test_python_values():
    values = [
        1,
        0.5,
        True,
        1j,
        "a",
        b"a\0",
        [],
        [[]],
        [1, 0],
        [1, 0.5],
        [[1], [0]],
        [True, False],
        ["a", "é"],
    ]
    values += [None, {1: 2}, [np.int8(1)], [np.float64(1)], [np.float16(1), 0.5]]
    numbers = [None, *(number for number in range(1, 34) if not as_dtype(number).is_quantized)]
    assert_alike(round_trip, values, numbers, [None, [], [2], [2, 2]])
    assert_alike(round_trip, [2**31, -(2**31), 2**63, [(1,), (2,)], bytearray(b"ab")])
    assert_alike(round_trip, [1, [1, 2], [(1,)], [(1,), (2,)]], [11, 12, 13, 15, 16])
    assert_alike(round_trip, [[[1], [0, 1]], [1, None]], [None, 1, 3])
    assert_alike(round_trip, [0, []], [None, 3], [[0], [2, 0]])


def test_arrays():
    numbers = [number for number in range(1, 34) if as_dtype(number).size]
    arrays = [np.ones(shape, as_dtype(n).as_numpy_dtype) for n in numbers for shape in ([], [0], [2, 3])]
    assert_alike(round_trip, [*arrays, np.array(["a", "bc"]), np.arange(6, dtype=">i2").reshape(2, 3).T])
    assert_alike(round_trip, [np.array([1, 0]), np.array([1.0, 0.0])], numbers, [None, [3]])


def test_tensorflows_objects_are_accepted():
    assert messages.is_message(tf.GraphDef(), "GraphDef")
    assert make_ndarray(tf.make_tensor_proto([1, 2])).tolist() == [1, 2]
    assert as_dtype(tf.qint8).name == "qint8"
    for dims in SHAPES:
        shape = tf.TensorShape(dims)
        assert TensorShape(shape) == TensorShape(shape.as_proto()) == TensorShape(shape.dims) == dims


def test_files(tmp_path_factory, monkeypatch):
    def enter_new_folder():
        folder = tmp_path_factory.mktemp("files")
        (folder / "folder/inner").mkdir(parents=True)
        (folder / "file").write_bytes(b"one\r\ntwo")
        monkeypatch.chdir(folder)
        return folder

    def call(library, name, *paths):
        folder = enter_new_folder()
        result = getattr(library.io.gfile, name)(*paths)
        return result, sorted(path.relative_to(folder) for path in folder.rglob("*"))

    def use_file(library, path, mode, method):
        enter_new_folder()
        with library.io.gfile.GFile(path, mode) as file:
            return getattr(file, method)()

    paths = ["file", "folder", "absent", "absent/inner"]
    assert_alike(call, ["exists", "isdir", "listdir", "glob", "mkdir", "makedirs", "remove", "rmtree"], paths)
    assert_alike(call, ["rename"], paths, paths)
    assert_alike(call, ["copy"], ["file", "absent"], paths)
    assert_alike(use_file, ["folder"], ["r", "w"], ["read", "close"])
    assert_alike(
        use_file, ["file", "absent", "absent/inner"], ["r", "w", "x"], ["read", "readlines", "tell", "close"]
    )

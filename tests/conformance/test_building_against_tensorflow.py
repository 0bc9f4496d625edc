"""Each expression must build the same nodes, or raise the same class of error, with either library.

`x` is a float32 placeholder of shape [None, 3], `i` an int32 one of shape [2], and `g` their graph.
"""

import inspect
import itertools
import re

import numpy as np
import pytest
from twin_runs import assert_alike, nodes_of, outcome, source_as_script, tensorflow

import graphcore

BASICS = r"""
tf.placeholder("float32")
tf.placeholder(np.int64, (), "scalar")
tf.placeholder(tf.bool, tf.TensorShape([None, 2]))
tf.placeholder(tf.bool, [tf.Dimension(3), np.int64(2), None])
tf.placeholder(tf.bool, np.array([3, 2]))
tf.placeholder(tf.bool, x.shape.as_proto())
tf.placeholder(tf.bool, 5)
tf.placeholder(tf.bool, [-1, 2])
tf.placeholder(tf.bool, [1.5])
tf.placeholder(tf.bool, "ab")
tf.placeholder(None)
tf.placeholder("float33")
tf.placeholder("float32_ref")
tf.placeholder(tf.resource), tf.placeholder(tf.variant, [])
[tf.placeholder(tf.int8, name=name) for name in ("x", "X", "x_1", "x", "a/b", "a", "a/", "b/", ".c", "0")][:6]
[tf.no_op(name=name) for name in ("b/", ".c", "0", "a>b", "a-b", "x_3", "x", "x", "x", "x")]
tf.no_op(name="x/")
tf.no_op(name="")
tf.no_op(name="a b")
tf.no_op(name="a:0")
tf.no_op(name="_a")
tf.no_op(name="-a")
tf.no_op(name="\u00e9")
tf.no_op(name=b"bytes")
tf.no_op(name=3)
tf.constant(1, name="")
tf.constant(1, name="a b")
tf.constant(1, name=b"bytes")
tf.constant(1, name=None), tf.constant(1, name="c/"), tf.constant(2)
tf.constant([1, 2], shape=[2, 2]), tf.constant(0.5, tf.float16, [3]), tf.constant([])
tf.constant("a"), tf.constant([b"a", "b"]), tf.constant(True), tf.constant(1j), tf.constant(2**40)
tf.constant(np.arange(6).reshape(2, 3)), tf.constant(np.float64(1)), tf.constant(np.ones(2), tf.float32)
tf.constant([1, 2], shape=[3], verify_shape=True)
tf.constant([1, 2, 3], shape=[2])
tf.constant(1, shape=tf.TensorShape([2]))
tf.constant(1, shape=[None])
tf.constant(None)
tf.constant(x)
tf.constant([x, x])
tf.constant(1.5, tf.int32)
tf.constant([[1], [2, 3]])
tf.constant(tf.make_tensor_proto([1, 2]))
tf.identity(x), tf.identity(3), tf.identity([1.0, 2]), tf.identity("s", name="t")
tf.identity([x, x]), tf.identity((i, [1, 2]))
tf.identity(None)
tf.identity(x.op)
tf.placeholder_with_default(1.0, []), tf.placeholder_with_default(x, None)
tf.placeholder_with_default(i, [None])
tf.placeholder_with_default([1, 2], [3])
tf.convert_to_tensor(x) is x, tf.convert_to_tensor(x, tf.float32, "unused") is x
tf.convert_to_tensor(x, tf.int32)
tf.convert_to_tensor(x, dtype_hint=tf.int32)
tf.convert_to_tensor(1), tf.convert_to_tensor(1, "float64", "named"), tf.convert_to_tensor(np.ones(2))
tf.convert_to_tensor(1, dtype_hint=tf.int64), tf.convert_to_tensor(1.5, preferred_dtype=tf.int64)
tf.convert_to_tensor(1, tf.int8, dtype_hint=tf.int64), tf.convert_to_tensor("a", dtype_hint=tf.int64)
tf.convert_to_tensor(1, preferred_dtype=tf.int8, dtype_hint=tf.int64)
tf.convert_to_tensor([i, i]), tf.convert_to_tensor([[1, 2], i], name="n")
tf.convert_to_tensor([[i], [[1, 2]]])
tf.convert_to_tensor([i, np.array([1, 2])]), tf.convert_to_tensor([i, [1, 2]], tf.int64)
tf.convert_to_tensor([i, x])
tf.convert_to_tensor([i, [1, 2, 3]])
tf.convert_to_tensor([i, [1.5, 2]])
tf.convert_to_tensor(i.shape), tf.convert_to_tensor(i.shape, tf.int64, "n"), tf.convert_to_tensor(i.shape[:0])
tf.convert_to_tensor(tf.TensorShape([2**40])), tf.convert_to_tensor(tf.Dimension(3))
tf.convert_to_tensor(x.shape)
tf.convert_to_tensor(i.shape, tf.float32)
tf.convert_to_tensor([tf.Dimension(3), 2], tf.int32)
tf.convert_to_tensor(range(3)), tf.convert_to_tensor(range(5, 0, -2), tf.float32, "n")
raw.Sum(input=x, axis=range(2))
tf.convert_to_tensor({"a": 1})
tf.is_tensor(x), tf.is_tensor(x.op), tf.is_tensor(np.ones(1))
tf.group(), tf.group(x, i.op, name="both"), tf.group([x, (x, i)], {"b": x, "a": i})
tf.group([])
tf.group(1)
"""

RAW_OPS = r"""
raw.Relu(x)
raw.Relu()
raw.Relu(features=x, alpha=1)
raw.Relu(features="a")
raw.Relu(features=None)
raw.Relu(features=[[1], [2, 3]])
raw.NoSuchOp
raw.AddV2(x=x, y=1), raw.AddV2(x=1.0, y=x), raw.AddV2(x=1, y=2), raw.AddV2(x=x, y=np.ones(3))
raw.AddV2(x=1, y=x)
raw.AddV2(x=i, y=1.5)
raw.AddV2(x=i, y=x)
raw.AddV2(x=x, y=[1, 2])
raw.Sum(input=x, axis=0), raw.Sum(input=x, axis=[], keep_dims=True), raw.Sum(input=x, axis=np.array([1]))
raw.Sum(input=x, axis=0, keep_dims=1)
raw.Sum(input=x, axis=0, keep_dims=None)
raw.Sum(input=x, axis=0.0)
raw.Sum(input=x, axis=5)
raw.Sum(input=x, reduction_indices=0)
raw.LeakyRelu(features=1), raw.LeakyRelu(features=x, alpha=1), raw.LeakyRelu(features=x, alpha=np.float32(2))
raw.LeakyRelu(features=x, alpha="1")
raw.LeakyRelu(features=i)
raw.Reshape(tensor=x, shape=[-1]), raw.Reshape(tensor=x, shape=[]), raw.Reshape(tensor=i, shape=i.shape)
raw.Reshape(tensor=x, shape=[raw.Size(input=x), 1]), raw.Reshape(tensor=x, shape=[tf.Dimension(3), -1])
raw.Reshape(tensor=x, shape=x.shape)
raw.Reshape(tensor=x, shape=[None, 3])
raw.Reshape(tensor=i, shape=[3])
raw.Cast(x=x, DstT="int8"), raw.Cast(x=1, DstT=np.float16, Truncate=True), raw.Cast(x=x, DstT=3)
raw.Cast(x=x, DstT=None)
raw.Cast(x=x, SrcT=tf.float32, DstT=tf.int8)
raw.Shape(input=x, out_type=tf.int64), raw.ShapeN(input=[x, x]), raw.ShapeN(input=(i,))
raw.Shape(input=x, out_type=tf.float32)
raw.ShapeN(input=[])
raw.ShapeN(input=x)
raw.ShapeN(input=[x, i])
raw.Pack(values=[1, 2]), raw.Pack(values=[[1, 2], i], axis=1), raw.Pack(values=[[i, i], [i, [1, 2]]])
raw.Pack(values=[1, 2.0])
raw.Pack(values=[1.0, 2])
raw.Pack(values=[i], axis=np.int64(1)), raw.Pack(values=[i], axis=1.0), raw.Pack(values=[i], axis=True)
raw.Pack(values=[i], axis=tf.Dimension(1))
raw.Pack(values=[i], axis="1")
raw.Pack(values=[i], axis=[1])
raw.Pack(values=np.ones((2, 2)))
raw.ConcatV2(values=[x, [[1, 2, 3]]], axis=0)
raw.ConcatV2(values=[x], axis=0)
raw.Unpack(value=i, num=2), raw.Split(axis=0, value=i, num_split=1), raw.Unpack(value=[], num=0)
raw.Unpack(value=i, num=-1)
raw.Unpack(value=i, num=None)
raw.Unique(x=i), raw.Unique(x=i).idx, raw.TopKV2(input=x, k=2), raw.Switch(data=x, pred=True)
raw.IdentityN(input=[x, i, 1, "a"]), raw.Merge(inputs=[x, x])
raw.IdentityN(input=[])
raw.DynamicStitch(indices=[[0], [1]], data=[[1.0], [2.0]])
raw.DynamicStitch(indices=[[0], [1]], data=[[1.0]])
raw.Select(condition=True, x=x, y=x), raw.Where(condition=[True]), raw.ExpandDims(input=x, axis=0)
raw.Squeeze(input=[[1]], axis=[0]), raw.Squeeze(input=[[1]], axis=()), raw.Squeeze(input=[[1]])
raw.Squeeze(input=[[1]], axis=0)
raw.Squeeze(input=[[1]], axis=[None])
raw.MaxPool(input=np.ones((1, 2, 2, 1), "f"), ksize=[1] * 4, strides=(1,) * 4, padding=b"SAME")
raw.MaxPool(input=np.ones((1, 2, 2, 1), "f"), ksize=[1] * 4, strides=[1] * 4, padding="same")
raw.MaxPool(input=np.ones((1, 2, 2, 1), "f"), ksize=[1] * 3, strides=[1] * 4, padding="SAME")
raw.MaxPool(input=np.ones((1, 2, 2, 1), "f"), ksize=[1] * 4, strides=[1] * 4, padding=1)
raw.Const(value=tf.make_tensor_proto([1]), dtype=tf.int32)
raw.Const(value="dtype: DT_INT32 tensor_shape {} int_val: 3", dtype=tf.int32)
raw.Const(value=3, dtype=tf.int32)
raw.FIFOQueueV2(component_types=[tf.int8, "float"], shapes=[[1], ()], shared_name="q")
raw.PaddingFIFOQueueV2(component_types=[tf.int8], shapes=[[None]])
raw.FIFOQueueV2(component_types=tf.int8)
raw.FIFOQueueV2(component_types=[])
raw.Assign(ref=raw.VariableV2(shape=[2], dtype=tf.int32), value=i)
raw.Assign(ref=i, value=i)
raw.Assign(ref=[1, 2], value=i)
raw.AddV2(x=raw.VariableV2(shape=[2], dtype=tf.int32), y=1)
raw.RefMerge(inputs=[raw.VariableV2(shape=[2], dtype=tf.int32) for _ in "ab"])
raw.ReadVariableOp(resource=tf.identity(raw.VarHandleOp(dtype=tf.int8, shape=[4])), dtype=tf.int8)
raw.Assert(condition=True, data=[x, "why"])
raw.PyFunc(input=[], token="t", Tout=[]), raw.PyFuncStateless(input=[], token="t", Tout=[])
raw.PartitionedCall(args=[x], Tout=[tf.int8], f="missing")
raw.PartitionedCall(args=[x], Tout=[tf.int8], f=tf.NameAttrList(name="missing"))
raw.PartitionedCall(args=[x], Tout=[tf.int8], f=3)
raw.TopK(input=x, k=1)
raw.StringJoin(inputs=["a", b"b"], separator="\u00e9")
raw.StringJoin(inputs=[1])
raw.Range(start=0.0, limit=3, delta=1), raw.Fill(dims=[], value=True)
raw.OneHot(indices=1, depth=2, on_value="a", off_value="b")
"""

CREATE_OP = r"""
g.create_op("Relu", [x], [tf.float32]), g.create_op("Relu", [x], name="r"), g.create_op("NoOp", [], name="n/")
g.create_op("AddN", [x, x], attrs={"N": tf.AttrValue(i=2), "_note": tf.AttrValue(s=b"a")})
g.create_op("Placeholder", [], attrs={"dtype": tf.AttrValue(type=3)}).outputs
g.create_op("Placeholder", [])
g.create_op("Placeholder", [], attrs={"dtype": tf.int32})
g.create_op("Relu", [1.0])
g.create_op("Relu", [x], input_types=[tf.int32])
g.create_op("Relu", [x], attrs={"T": tf.AttrValue(type=3)})
g.create_op("AddV2", [x, i])
g.create_op("NoSuchOp", [x])
g.create_op("NoOp", [], name="a b")
g.create_op("NoOp", [], name="x/")
g.create_op(x.op.type, [], name="copy", attrs=x.op.node_def.attr, op_def=x.op.op_def).outputs
tf.Operation.from_node_def(tf.NodeDef(name="r", op="Relu", device="/gpu:0", input=["no"]), g, [x], None, [i])
tf.Operation.from_node_def(tf.NodeDef(name="x", op="NoOp"), g)
tf.Operation.from_node_def(tf.NodeDef(name="n", op="NoOp"), None)
tf.Operation.from_node_def(None, g)
x.op.experimental_set_type(type(x.op.node_def.experimental_type)(type_id=3)), x.op.node_def
tf.experimental.int4, tf.dtypes.experimental.float8_e5m2, tf.OpError.__name__, tf.GRAPH_DEF_VERSION
g.op_def_for_type("Relu").input_arg[0].name
g.op_def_for_type("NoSuchOp")
"""

INDEXING = r"""
x[0], x[-1], x[:, 1], x[1:], x[:2, ::-1], x[1:5:2], x[..., None], x[None, ..., 0], x[:], x[...]
x[()], x[[0, 1]], x[np.int64(1)], x[np.int32(1):], x[2**40:]
x[i[0]], x[i[0]:i[1]], x[:i[0], 1], x[::i[0]], x[1, i[1]:]
x[tf.constant(1, tf.int64)], x[tf.constant(1, tf.int64):]
x[:tf.constant(1, tf.int64), 0]
x[0, tf.constant(1, tf.int64)]
x[tf.constant(1, tf.int16)], x[1:tf.constant(1, tf.int64)], x[i[0]:tf.constant(1, tf.int64)], x[i[0]:3:2]
raw.Shape(input=x)[0], raw.Fill(dims=raw.Shape(input=x)[1:], value=0)
x[:, 3]
x[0, 0, 0]
x[::0]
x[..., ...]
x[1.0]
x["a"]
x[i]
x[:x]
list(i)
len(i)
"""

STATIC_VALUES = r"""
tf.constant(1)
tf.constant(["a", "b"])
x
3
None
[1, 2]
raw.Shape(input=i)
raw.Shape(input=i, out_type=tf.int64)
raw.Shape(input=1)
raw.Shape(input=x)
raw.Size(input=i)
raw.Size(input=1)
raw.Rank(input=x)
raw.Rank(input=tf.placeholder(tf.int8))
raw.Range(start=1, limit=9, delta=3)
raw.Range(start=1.0, limit=0.0, delta=-0.25)
raw.Range(start=1, limit=raw.Size(input=x), delta=3)
raw.Cast(x=[1.5, -2.5], DstT=tf.int8)
raw.Cast(x=raw.Size(input=i), DstT=tf.float32)
raw.Concat(concat_dim=0, values=[[1], [2]])
raw.ConcatV2(values=[[[1]], [[2]]], axis=-1)
raw.ConcatV2(values=[[1], i], axis=0)
raw.Pack(values=[1, 2])
raw.Pack(values=[[1], [2]], axis=1)
raw.Pack(values=[raw.Size(input=x), 2])
raw.Pack(values=[i, [1, 2]])
raw.Pack(values=[i, i])
tf.convert_to_tensor([[raw.Size(input=x), 2], [3, 4]])
tf.identity([raw.Size(input=x), 2])
raw.Unpack(value=[[1, 2], [3, 4]], num=2)[1]
raw.Unpack(value=[1, 2], num=2)[1]
raw.Unpack(value=["a", "b"], num=2)[1]
raw.Unpack(value=[[1, 2]], num=2, axis=1)[1]
raw.Unpack(value=[raw.Size(input=x), 2], num=2)[0]
raw.Unpack(value=[raw.Size(input=x), 2], num=2)[1]
raw.Split(axis=1, value=[[1, 2]], num_split=2)[1]
raw.Split(axis=0, value=[raw.Size(input=x), 2], num_split=2)[1]
raw.Fill(dims=[2], value=1.5)
raw.Fill(dims=[2], value="a")
raw.Fill(dims=i, value=1)
raw.Equal(x=[1, 2], y=1)
raw.NotEqual(x=1, y=1)
raw.StopGradient(input=tf.identity(2))
raw.AddV2(x=1, y=2)
tf.placeholder_with_default(1, [])
"""


def lines(text):
    return text.strip().splitlines()


@pytest.mark.parametrize("source", lines(BASICS) + lines(RAW_OPS) + lines(CREATE_OP) + lines(INDEXING))
def test_expression(source):
    assert_alike(source_as_script(source))


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("source", lines(STATIC_VALUES))
def test_static_value(source, partial):
    assert_alike(source_as_script(f"tf.get_static_value({source}, partial={partial})"))


def differences(sources):
    """Where both refuse, the class of error may differ: these operands are often wrong in several ways."""
    found = {}
    for source in sources:
        ours, theirs = (outcome(source_as_script(source), library) for library in (graphcore, tensorflow))
        if ours != theirs and not (isinstance(ours, str) and isinstance(theirs, str)):
            found[source] = ours, theirs
    return found


DTYPES = ["float32", "float16", "int32", "uint8", "int16", "uint64", "bool", "string", "complex64"]
VALUES = ["2", "2.5", "True", "'s'", "[[1, 2], [3, 4]]", "np.ones((2, 2), 'f')", "None", "i"]


@pytest.mark.parametrize(
    "sign", ["+", "-", "*", "/", "//", "%", "**", "@", "&", "|", "^", "<", "<=", ">", ">="]
)
def test_binary_operator(sign):
    pairs = [("t", "t"), *(("t", value) for value in VALUES), *((value, "t") for value in VALUES)]
    sources = [
        f"t = tf.placeholder('{dtype}', [2, 2])\n{left} {sign} {right}"
        for dtype, (left, right) in itertools.product(DTYPES, pairs)
        if (left, sign) != ("'s'", "%")  # that formats a string
        and (dtype != "bool" or sign != "*" or {left, right} <= {"t", "True"})  # see docs/differences.md
    ]
    assert differences(sources) == {}


def test_other_operators():
    sources = [
        f"t = tf.placeholder('{dtype}', {shape})\n{expression}"
        for dtype, shape in itertools.product(DTYPES, [None, [2], [5, 2, 2]])
        for expression in ("-t", "abs(t)", "~t", "t @ t", "t == t, t != t, t == 1", "sum([t, t])")
    ]
    assert differences(sources) == {}


OPS = [name for name in dir(tensorflow.raw_ops) if not name.startswith("_")]
SAMPLES = {"int": 2, "float": 0.5, "bool": True, "string": "s", "shape": [2], "type": "float32", "func": "f"}


def sample_attr(attr):
    kind, allowed = attr.type.removeprefix("list(").removesuffix(")"), attr.allowed_values.list
    item = next(iter([*allowed.type, *allowed.s]), SAMPLES.get(kind))
    if kind != attr.type:
        return [item] * max(attr.minimum, 1)
    return max(item, attr.minimum) if kind == "int" else item


def sample_call(name, plain_values):
    """A call with whatever the op's definition allows, which its shape rule may yet refuse."""
    op_def = graphcore.Graph().op_def_for_type(name)
    attrs = {attr.name: sample_attr(attr) for attr in op_def.attr}
    parameters = inspect.signature(getattr(tensorflow.raw_ops, name)).parameters

    def tensor(tf, arg, dtype):
        if arg.is_ref:
            return tf.raw_ops.VariableV2(shape=None, dtype=dtype)
        dtype = tf.as_dtype(dtype)
        if plain_values and dtype.is_numpy_compatible and not dtype.is_quantized:
            return (
                np.ones(1, dtype.as_numpy_dtype) if dtype.is_floating else ["s" if dtype == tf.string else 1]
            )
        return tf.placeholder(dtype)

    def argument(tf, arg):
        if arg.type_list_attr:
            return [tensor(tf, arg, dtype) for dtype in attrs[arg.type_list_attr]]
        dtype = arg.type or attrs[arg.type_attr]
        if arg.number_attr:
            return [tensor(tf, arg, dtype) for _ in range(attrs[arg.number_attr])]
        return tensor(tf, arg, dtype)

    def script(tf):
        arguments = {key: argument(tf, arg) for key, arg in zip(parameters, op_def.input_arg, strict=False)}
        required = [key for key, parameter in parameters.items() if parameter.default is parameter.empty]
        return getattr(tf.raw_ops, name)(**{key: attrs[key] for key in required if key in attrs} | arguments)

    return script


def test_every_op_has_the_parameters_of_tensorflows():
    def parameters(library, name):
        found = inspect.signature(getattr(library.raw_ops, name)).parameters.values()
        return [(parameter.name, parameter.default is parameter.empty) for parameter in found]

    assert [name for name in OPS if parameters(graphcore, name) != parameters(tensorflow, name)] == []


@pytest.mark.parametrize("plain_values", [False, True])
def test_every_op_builds_alike(plain_values):
    def built(library, name):
        """Less the shapes, which have tests of their own; None if a shape rule refuses."""
        with library.Graph().as_default() as graph:
            try:
                result = re.sub(
                    r"shape=(\(.*?\)|<unknown>)", "", repr(sample_call(name, plain_values)(library))
                )
            except ValueError:
                return None
            except (TypeError, NotImplementedError) as error:
                return type(error)
        return result, nodes_of(graph.as_graph_def())

    outcomes = {name: (built(graphcore, name), built(tensorflow, name)) for name in OPS}
    compared = {name: pair for name, pair in outcomes.items() if None not in pair}
    assert len(compared) > len(OPS) / 2
    assert {name: pair for name, pair in compared.items() if pair[0] != pair[1]} == {}

"""On random constant subgraphs, graphcore must see the values that TensorFlow sees, and no others."""

import re
from functools import partial

import numpy as np
import pytest

import graphcore

tf = pytest.importorskip("tensorflow").compat.v1
ops = tf.raw_ops

CASES_PER_OP = 40
SIZES = ["int32", "int64"]
INTEGERS = [*SIZES, "int8", "int16", "uint8", "uint16", "uint32"]
REALS = ["float32", "float64"]
NUMBERS = [*INTEGERS, *SIZES, *REALS, *REALS]


class Draw:
    """Random operands, most of which suit each other."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.dtype = self.pick(NUMBERS)
        self.shape = self.dims(self.integer(0, 3))
        self.rank = len(self.shape)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def flag(self):
        return bool(self.integer(0, 1))

    def dims(self, rank):
        return [self.pick([0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4]) for _ in range(rank)]

    def integers(self, shape, low, high):
        return self.random.integers(low, high + 1, shape).astype("int32")

    def axis(self, extra=0):
        return self.integer(-self.rank - extra, max(self.rank + extra - 1, 0))

    def axes(self):
        return self.integers(self.integer(0, 2), -self.rank, max(self.rank - 1, 0))

    def tensor(self, shape=None, dtype=None):
        shape, dtype = self.shape if shape is None else shape, dtype or self.dtype
        if dtype == "bool":
            return self.integers(shape, 0, 1).astype(dtype)
        if dtype in REALS:
            return np.asarray(self.integers(shape, -40, 40) / 4, dtype)
        return self.integers(shape, *self.pick([(-9, 9), (1, 5), (-200, 200)])).astype(dtype)

    def partner(self, dtype=None):
        return self.tensor([self.pick([n, n, 1]) for n in self.shape[self.integer(0, self.rank) :]], dtype)

    def per_axis(self, low, high):
        return self.integers(self.rank, low, high)

    def rows(self):
        return self.integers([2, self.integer(1, max(self.rank, 1))], 0, 1)


def concatenate(d):
    axis = d.axis()
    shapes = [[d.integer(0, 3) if i == axis % d.rank else n for i, n in enumerate(d.shape)] for _ in range(3)]
    parts = [d.tensor(shape) for shape in shapes]
    return ops.ConcatV2(values=parts, axis=axis) if d.flag() else ops.Concat(concat_dim=axis, values=parts)


def strided_slice(d):
    count = d.integer(0, d.rank + 1)
    masks = {
        f"{name}_mask": d.integer(0, 7) * d.flag() for name in ("begin", "end", "new_axis", "shrink_axis")
    }
    return ops.StridedSlice(
        input=d.tensor(),
        begin=d.integers(count, -2, 2),
        end=d.integers(count, -4, 4),
        strides=np.int32([d.pick([1, 1, 2, -1, -2]) for _ in range(count)]),
        ellipsis_mask=d.pick([0, 0, 1, 2]),
        **masks,
    )


def gather(d):
    batch_dims = d.pick([0, 0, 1, 2])
    indices = d.integers(d.shape[:batch_dims] + d.dims(d.integer(0, 2)), 0, 1)
    batch_dims = d.pick([batch_dims, batch_dims - indices.ndim])
    return ops.GatherV2(params=d.tensor(), indices=indices, axis=d.axis(), batch_dims=batch_dims)


def scatter(d):
    rows = d.rows()
    updates = d.tensor([2, *d.shape[rows.shape[1] :]])
    if d.flag():
        return ops.ScatterNd(indices=rows, updates=updates, shape=np.int32(d.shape))
    op = d.pick([ops.TensorScatterUpdate, ops.TensorScatterAdd])
    return op(tensor=d.tensor(), indices=rows, updates=updates)


def split_unevenly(d):
    axis = d.axis()
    sizes = [1, d.pick([-1, d.shape[axis] - 1])]
    return ops.SplitV(value=d.tensor(), size_splits=sizes[:: d.pick([1, -1])], axis=axis, num_split=2)


def stitch(d):
    indices = [np.int32([2, 0, 1]), d.integers(d.dims(d.integer(0, 2)), 0, 2)]
    return ops.DynamicStitch(indices=indices, data=[d.tensor([*i.shape, *d.shape]) for i in indices])


def formats(d):
    choices = d.pick([["NHWC", "NCHW", "HWNC", "WHCN"], ["NDHWC", "NCDHW"]])
    return {"src_format": d.pick(choices), "dst_format": d.pick(choices)}


def shape_pair(d):
    return dict(zip(["s0", "s1"], (np.int32(d.partner().shape) for _ in range(2)), strict=True))


def each(names, case):
    return {name: partial(case, getattr(ops, name)) for name in names.split()}


CASES = {
    **each(
        "Add AddV2 Sub Mul Div RealDiv DivNoNan FloorDiv TruncateDiv FloorMod Mod TruncateMod Minimum "
        "Maximum Pow SquaredDifference BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift Less LessEqual "
        "Greater GreaterEqual Equal NotEqual",
        lambda op, d: op(x=d.partner(), y=d.partner()),
    ),
    **each(
        "Neg Abs Sign Square Invert Floor Ceil Round Rint Reciprocal Inv Sqrt Rsqrt Exp Log IsNan IsInf "
        "IsFinite ZerosLike OnesLike",
        lambda op, d: op(x=d.tensor()),
    ),
    **each("LogicalAnd LogicalOr", lambda op, d: op(x=d.partner("bool"), y=d.partner("bool"))),
    **each("Sum Prod Min Max Mean", lambda op, d: op(input=d.tensor(), axis=d.axes(), keep_dims=d.flag())),
    **each("All Any", lambda op, d: op(input=d.tensor(dtype="bool"), axis=d.axes(), keep_dims=d.flag())),
    **each("ArgMax ArgMin", lambda op, d: op(input=d.tensor(), dimension=d.axis())),
    **each(
        "Cumsum Cumprod", lambda op, d: op(x=d.tensor(), axis=d.axis(), exclusive=d.flag(), reverse=d.flag())
    ),
    **each("Shape Size Rank Snapshot", lambda op, d: op(input=d.tensor())),
    **each("BroadcastArgs BroadcastGradientArgs", lambda op, d: op(**shape_pair(d))),
    "AddN": lambda d: ops.AddN(inputs=[d.tensor() for _ in range(d.integer(1, 3))]),
    "Bitcast": lambda d: ops.Bitcast(input=d.tensor(dtype=d.pick(["int32", "float32"])), type="uint32"),
    "BroadcastTo": lambda d: ops.BroadcastTo(input=d.partner(), shape=np.int32(d.shape)),
    "Cast": lambda d: ops.Cast(x=abs(d.tensor()), DstT=d.pick([*NUMBERS, "bool"])),
    "ClipByValue": lambda d: ops.ClipByValue(
        t=d.tensor(), clip_value_min=d.tensor(), clip_value_max=d.tensor([])
    ),
    "Concat": concatenate,
    "ConcatOffset": lambda d: ops.ConcatOffset(concat_dim=d.pick([1, -1]), shape=[[2, n] for n in d.dims(3)]),
    "DataFormatDimMap": lambda d: ops.DataFormatDimMap(x=d.integers(d.shape, -4, 3), **formats(d)),
    "DataFormatVecPermute": lambda d: ops.DataFormatVecPermute(
        x=d.integers([d.integer(2, 5), 2][: d.integer(1, 2)], 0, 9), **formats(d)
    ),
    "DynamicStitch": stitch,
    "EnsureShape": lambda d: ops.EnsureShape(input=d.tensor(), shape=[None] * d.rank),
    "ExpandDims": lambda d: ops.ExpandDims(input=d.tensor(), axis=d.axis(1)),
    "Fill": lambda d: ops.Fill(dims=np.int32(d.shape), value=d.tensor([])),
    "Gather": lambda d: ops.Gather(params=d.tensor(), indices=d.integers(d.dims(d.integer(0, 2)), 0, 1)),
    "GatherNd": lambda d: ops.GatherNd(params=d.tensor(), indices=d.rows()),
    "GatherV2": gather,
    "InvertPermutation": lambda d: ops.InvertPermutation(x=d.integers(3, 0, 2)),
    "ListDiff": lambda d: ops.ListDiff(x=d.tensor([6]), y=d.tensor(d.dims(1))),
    "LogicalNot": lambda d: ops.LogicalNot(x=d.tensor(dtype="bool")),
    "MatMul": lambda d: ops.MatMul(
        a=d.integers([2, 3], -5, 5), b=d.integers([3, 2], -5, 5), transpose_a=(t := d.flag()), transpose_b=t
    ),
    "OneHot": lambda d: ops.OneHot(
        indices=d.integers(d.shape, -1, 3), depth=3, on_value=5, off_value=2, axis=d.integer(-1, d.rank)
    ),
    "Pack": lambda d: ops.Pack(values=[d.tensor() for _ in range(d.integer(1, 3))], axis=d.axis(1)),
    "Pad": lambda d: ops.Pad(input=d.tensor(), paddings=d.integers([d.rank, 2], 0, 2)),
    "PadV2": lambda d: ops.PadV2(
        input=d.tensor(), paddings=d.integers([d.rank, 2], 0, 2), constant_values=d.tensor([])
    ),
    "Range": lambda d: ops.Range(start=d.tensor([]), limit=d.tensor([]), delta=d.tensor([])),
    "Relu": lambda d: ops.Relu(features=d.tensor()),
    "Reshape": lambda d: ops.Reshape(tensor=d.tensor(), shape=[*d.shape[1:], -1]),
    "ReverseV2": lambda d: ops.ReverseV2(tensor=d.tensor(), axis=d.axes()),
    "Roll": lambda d: ops.Roll(input=d.tensor(), shift=d.integers(2, -5, 5), axis=[d.axis(), d.axis()]),
    "Scatter": scatter,
    "Select": lambda d: ops.Select(
        condition=d.tensor(d.shape[: d.pick([0, 1, 3])], "bool"), x=d.tensor(), y=d.tensor()
    ),
    "SelectV2": lambda d: ops.SelectV2(condition=d.partner("bool"), t=d.partner(), e=d.partner()),
    "ShapeN": lambda d: ops.ShapeN(input=[d.tensor(), d.partner()]),
    "Slice": lambda d: ops.Slice(input=d.tensor(), begin=d.per_axis(0, 1), size=d.per_axis(-1, 2)),
    "SparseToDense": lambda d: ops.SparseToDense(
        sparse_indices=d.integers([2, d.rank], 0, 1),
        output_shape=np.int32(d.shape),
        sparse_values=d.tensor(d.pick([[], [2]])),
        default_value=d.tensor([]),
        validate_indices=d.flag(),
    ),
    "Split": lambda d: ops.Split(axis=d.axis(), value=d.tensor(), num_split=d.integer(1, 3)),
    "SplitV": split_unevenly,
    "Squeeze": lambda d: ops.Squeeze(input=d.tensor(), axis=d.axes().tolist()),
    "StridedSlice": strided_slice,
    "Switch": lambda d: ops.Switch(data=d.tensor(), pred=d.flag()),
    "Tile": lambda d: ops.Tile(input=d.tensor(), multiples=d.per_axis(0, 3)),
    "TopKV2": lambda d: ops.TopKV2(input=d.tensor(), k=d.integer(0, 3)),
    "Transpose": lambda d: ops.Transpose(x=d.tensor(), perm=np.int32(d.random.permutation(d.rank))),
    "Unique": lambda d: ops.Unique(x=d.tensor([6])),
    "Unpack": lambda d: ops.Unpack(value=d.tensor(), num=d.shape[(axis := d.axis())], axis=axis),
    "Where": lambda d: ops.Where(condition=d.tensor(dtype=d.pick(["bool", d.dtype]))),
}


def probes(tensor):
    """Tensors whose shapes are the tensor's own shape, its items, and a checksum of their order."""
    flat = ops.Reshape(tensor=tensor, shape=[-1])
    if flat.dtype.is_floating:  # to five places, which Eigen's approximations agree on
        flat = ops.SelectV2(condition=ops.IsNan(x=flat), t=tf.constant(77, flat.dtype), e=flat)
        flat = tf.round(tf.minimum(tf.maximum(flat, -99), 99) * 1000)
    items = tf.cast(flat, tf.int64)
    weights = tf.range(tf.size(items, out_type=tf.int64)) * 7919 + 1
    checksum = ops.Sum(input=items % 1000003 * weights, axis=0, keep_dims=True)
    return [
        ops.Fill(dims=ops.Identity(input=sizes), value=0) for sizes in (ops.Shape(input=tensor), checksum)
    ]


def is_ordinary(outputs):
    """Folding may differ where TensorFlow lacks a kernel, or has nothing to compute."""
    if not outputs or any(tensor.shape.num_elements() == 0 for tensor in outputs[0].op.inputs[:1]):
        return False
    try:
        with tf.Session(graph=outputs[0].graph) as session:
            return any(np.size(value) for value in session.run(outputs))
    except tf.errors.UnimplementedError:
        return False
    except tf.errors.OpError as error:
        return not re.search("OpKernel|Unhandled", error.message)


@pytest.mark.parametrize("name", CASES)
def test_folding_matches(name):
    wrong, folded = [], 0
    for seed in range(CASES_PER_OP):
        with tf.Graph().as_default() as graph:
            try:
                made = CASES[name](Draw([seed, *name.encode()]))
            except (ValueError, TypeError, IndexError, ZeroDivisionError):  # the operands do not suit the op
                continue
            outputs = made if isinstance(made, (list, tuple)) else [made]
            observed = [probe for output in outputs for probe in probes(output)]
        if not is_ordinary(outputs):
            continue
        ours = graphcore.load(graph.as_graph_def().SerializeToString())
        for probe in observed:
            folded += probe.shape.is_fully_defined()
            shape = ours.get_tensor_by_name(probe.name).shape
            if str(shape) != str(probe.shape):
                wrong.append(
                    (seed, [(t.dtype.name, str(t.shape)) for t in outputs[0].op.inputs], shape, probe.shape)
                )
    assert folded
    assert not wrong

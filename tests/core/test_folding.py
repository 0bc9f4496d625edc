"""Values that inference computes, read off the shapes that they make, and compared with numpy's."""

import numpy as np
import pytest
from builders import INT, const, loaded, placeholder, shape_of

import graphcore

OFFSET = 1000  # so that negative items can be sizes
CONSTANTS = {"zero": 0, "one": 1, "two": 2, "order": [1, 0], "flat": [-1], "offset": OFFSET, "step": [1]}
CONSTANTS |= {"pair": [[1, 2]], "cell": [[1, 0]], "back": [-1], "start": [0], "k": [5, -3], "ones": [1, 1]}
GATHER = "Tparams=type: DT_INT32; Tindices=type: DT_INT32"
K = np.array(CONSTANTS["k"])

# An op on v[2] and on m, which is v and k stacked; and the same in numpy.
CASES = {
    f"AddV2 v k | {INT}": lambda v, m: v + K,
    f"Sub k v | {INT}": lambda v, m: K - v,
    f"Mul m v | {INT}": lambda v, m: m * v,
    f"FloorDiv v k | {INT}": lambda v, m: v // K,
    f"FloorMod v k | {INT}": lambda v, m: v % K,
    f"TruncateDiv v k | {INT}": lambda v, m: np.fix(v / K),
    f"Maximum v k | {INT}": lambda v, m: np.maximum(v, K),
    f"Minimum v k | {INT}": lambda v, m: np.minimum(v, K),
    f"Pow v two | {INT}": lambda v, m: v**2,
    f"Abs m | {INT}": lambda v, m: abs(m),
    f"Sign m | {INT}": lambda v, m: np.sign(m),
    f"Sum m zero | {INT}": lambda v, m: m.sum(0),
    f"Prod m one | {INT}": lambda v, m: m.prod(1),
    f"Max m order | {INT}": lambda v, m: m.max(),
    f"Cumsum m one | {INT}": lambda v, m: m.cumsum(1),
    f"MatMul m m | {INT}": lambda v, m: m @ m,
    f"SelectV2 less v k | {INT}": lambda v, m: np.where(v < K, v, K),
    "Cast less | SrcT=type: DT_BOOL; DstT=type: DT_INT32": lambda v, m: v < K,
    f"ConcatV2 k v zero | {INT}; N=i: 2": lambda v, m: [*K, *v],
    f"Transpose m order | {INT}": lambda v, m: m.T,
    f"ReverseV2 m step | {INT}": lambda v, m: m[:, ::-1],
    f"Tile m multiples | {INT}": lambda v, m: np.tile(m, [1, 2]),
    f"Pad v pair | {INT}": lambda v, m: np.pad(v, [1, 2]),
    f"Slice v step back | {INT}; Index=type: DT_INT32": lambda v, m: v[1:],
    f"StridedSlice m back start back | {INT}; Index=type: DT_INT32": lambda v, m: m[-1:0:-1],
    f"GatherV2 m order one | {GATHER}; Taxis=type: DT_INT32": lambda v, m: m[:, [1, 0]],
    f"GatherNd m cell | {GATHER}": lambda v, m: m[1, 0],
    f"DynamicPartition m order | {INT}; num_partitions=i: 2": lambda v, m: m[1:],
    f"SegmentProd m ones | {INT}; Tindices=type: DT_INT32": lambda v, m: [[1, 1], m.prod(0)],
    f"UnsortedSegmentSum m order two | {INT}; Tindices=type: DT_INT32": lambda v, m: m[::-1],
    f"DynamicStitch order v | {INT}; N=i: 1": lambda v, m: v[::-1],
}


def folding(case, sizes):
    """A graph in which the shape of `items` is the case's result, each item raised by OFFSET."""
    return loaded(
        placeholder("x", sizes),
        *(const(name, value) for name, value in {**CONSTANTS, "multiples": [1, 2]}.items()),
        "v Shape x | T=type: DT_FLOAT",
        f"m Pack v k | {INT}; N=i: 2",
        f"less Less v k | {INT}",
        f"result {case}",
        f"row Reshape result flat | {INT}",
        f"raised AddV2 row offset | {INT}",
        f"items Fill raised zero | {INT}",
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.split()[0])
@pytest.mark.parametrize(("a", "b"), [(0, 1), (1, 0), (7, 4), (3, 11)])
def test_numbers_and_expressions_fold_as_numpy_computes(case, a, b):
    v = np.array([a, b])
    true = (np.ravel(CASES[case](v, np.stack([v, K]))).astype(int) + OFFSET).tolist()
    assert shape_of(folding(case, [a, b]), "items") == true
    named = graphcore.infer_shapes(folding(case, [None, None]), {"x": ["a", "b"]})["items"]
    assert [eval(str(size), {"a": a, "b": b}) for size in named] == true


def size_from(*nodes):
    return shape_of(loaded(*nodes, const("zero", 0), f"items Fill n zero | {INT}"), "items")


def test_numbers_wrap_as_their_dtype_does():
    assert size_from(const("a", [65537]), f"n Mul a a | {INT}") == [131073]


def test_a_division_by_zero_is_unknown():
    assert size_from(const("a", [4]), const("b", [0]), f"n FloorDiv a b | {INT}") == [None]


def test_floats_round_as_float32_does():
    nodes = [const("a", [16777216.0]), const("b", [1.0]), "sum AddV2 a b | T=type: DT_FLOAT"]
    assert size_from(*nodes, "n Cast sum | SrcT=type: DT_FLOAT; DstT=type: DT_INT32") == [16777216]


def test_a_value_past_the_limit_is_unknown():
    nodes = [const("count", [1 << 23]), const("axis", 0), const("one", 1), f"all Fill count one | {INT}"]
    assert size_from(*nodes, f"n Max all axis | {INT}; keep_dims=b: true") == [None]

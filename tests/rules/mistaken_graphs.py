"""Graphs that run, but to which TensorFlow gives a false shape or a refusal. The node "op" is at stake."""

from dataclasses import dataclass, field

import numpy as np
from builders import T, const, placeholder, shape_text, sketch

_ = None
VARIABLE = "VarHandleOp | dtype=type: DT_FLOAT; shape="
LIST = "element_dtype=type: DT_FLOAT"
INDICES = "Tindices=type: DT_INT32"


@dataclass(frozen=True)
class Mistake:
    nodes: list
    true_shapes: list  # as far as they can be inferred
    feeds: dict = field(default_factory=dict)  # an array, or the shape of one that is all ones

    @property
    def graph_def(self):
        return sketch(*self.nodes)


def ints(name, *numbers):
    return f"{name}=list {{ i: {list(numbers)} }}"


def given(name, value):
    """A constant, or a scalar placeholder in place of None."""
    return placeholder(name, [], "DT_INT32") if value is None else const(name, value, "int32")


def fractional_pool(op):
    return [placeholder("x", [1, 10, 10, 1]), f"op {op} x | {T}; pooling_ratio=list {{ f: [1, 2, 1.5, 1] }}"]


def channel_stride(op):
    window, strides, attrs = [1, 2, 2, 1], [1, 1, 1, 2], f"{T}; padding=s: 'VALID'"
    if op == "MaxPoolWithArgmax":
        attrs += "; Targmax=type: DT_INT64"
    if op == "MaxPoolV2":
        nodes = [given("window", window), given("strides", strides), f"op {op} x window strides | {attrs}"]
    else:
        nodes = [f"op {op} x | {attrs}; {ints('ksize', *window)}; {ints('strides', *strides)}"]
    return [placeholder("x", [2, 4, 4, 6]), *nodes]


def matrix_diag(op, diagonals, k, rows, columns):
    inputs = [placeholder("x", diagonals), given("k", k), given("rows", rows), given("columns", columns)]
    return [*inputs, const("fill", 0.0), f"op {op} x k rows columns fill | {T}"]


def set_diag(op, matrices, diagonals, k):
    return [placeholder("x", matrices), placeholder("d", diagonals), k, f"op {op} x d k | {T}"]


def split(shape, sizes):
    inputs = [placeholder("x", shape), given("sizes", sizes), given("axis", _)]
    return [*inputs, f"op SplitV x sizes axis | {T}; Tlen=type: DT_INT32; num_split=i: {len(sizes)}"]


def comparison(op):
    attrs = f"{T}; incompatible_shape_error=b: false"
    return [placeholder("x", [_]), placeholder("y", [_]), f"op {op} x y | {attrs}"]


def either_variable(first, second):
    return [
        f"a {VARIABLE}{shape_text(first)}; shared_name=s: 'a'",
        f"b {VARIABLE}{shape_text(second)}; shared_name=s: 'b'",
        placeholder("x"),
        "write AssignVariableOp a x | dtype=type: DT_FLOAT",
        placeholder("choice", [], "DT_BOOL"),
        "either Select choice a b | T=type: DT_RESOURCE",
        "op ReadVariableOp either ^write | dtype=type: DT_FLOAT",
    ]


def list_of_rows(shape):
    return [
        placeholder("x", shape),
        given("row", shape[1:]),
        f"list TensorListFromTensor x row | {LIST}; shape_type=type: DT_INT32",
    ]


MISTAKES = {
    "the borders of max pools": Mistake(
        fractional_pool("FractionalMaxPool"), [[1, 5, 6, 1], [6], [7]], {"x": [1, 10, 10, 1]}
    ),
    "the borders of average pools": Mistake(
        fractional_pool("FractionalAvgPool"), [[1, 5, 6, 1], [6], [7]], {"x": [1, 10, 10, 1]}
    ),
    "patches of a volume of unknown size": Mistake(
        [
            placeholder("x", [1, 4, _, 4, 2]),
            f"op ExtractVolumePatches x | {T}; padding=s: 'VALID'; "
            f"{ints('ksizes', 1, 2, 2, 2, 1)}; {ints('strides', 1, 1, 1, 1, 1)}",
        ],
        [[1, _, _, _, 16]],
        {"x": [1, 4, 4, 4, 2]},
    ),
    "audio of unknown length": Mistake(
        [placeholder("x", [_], "DT_INT16"), "op AudioMicrofrontend x | out_type=type: DT_UINT16"],
        [[_, 32]],
        {"x": [1600]},
    ),
    "a split along an unknown axis": Mistake(
        split([6, 6], [2, 4]), [[_, _], [_, _]], {"x": [6, 6], "axis": np.int32(0)}
    ),
    "a split that does not fit the last axis": Mistake(
        split([6, 4], [2, 4]), [[_, _], [_, _]], {"x": [6, 4], "axis": np.int32(0)}
    ),
    "negative batch_dims with an unknown axis": Mistake(
        [
            placeholder("x", [4, 6, 7]),
            placeholder("i", [4, 3], "DT_INT32"),
            given("axis", _),
            "op GatherV2 x i axis | Tparams=type: DT_FLOAT; Taxis=type: DT_INT32; "
            f"{INDICES}; batch_dims=i: -1",
        ],
        [[_, _, _]],
        {"x": [4, 6, 7], "i": [4, 3], "axis": np.int32(1)},
    ),
    "labels that stretch": Mistake(
        [
            placeholder("x", [2, _]),
            placeholder("y", [2, 1]),
            f"op SoftmaxCrossEntropyWithLogits x y | {T}",
        ],
        [[2], [2, _]],
        {"x": [2, 5], "y": [2, 1]},
    ),
    "one of two variables, of which one is open": Mistake(
        either_variable(None, [3]), [None], {"x": [5, 2], "choice": []}
    ),
    "one of two variables of different shapes": Mistake(
        either_variable([5], [3]), [[_]], {"x": [5], "choice": []}
    ),
    "a matrix of indices into a list": Mistake(
        [*list_of_rows([4, 3]), given("i", [[0, 1], [2, 3]]), f"op TensorListGather list i row | {LIST}"],
        [[4, 3]],
        {"x": [4, 3]},
    ),
    "the last of a selected list": Mistake(
        [
            *list_of_rows([4, 3]),
            placeholder("choice", [], "DT_BOOL"),
            "either Select choice list list | T=type: DT_VARIANT",
            f"op TensorListPopBack either row | {LIST}",
        ],
        [[], [3]],
        {"x": [4, 3], "choice": []},
    ),
    "ensuring nothing": Mistake(
        [placeholder("x", [2]), f"op EnsureShape x | {T}; shape={shape_text(None)}"], [[2]], {"x": [2]}
    ),
}
for op, outputs in [("MaxPool", 1), ("MaxPoolV2", 1), ("MaxPoolWithArgmax", 2)]:
    MISTAKES[f"{op} with a stride over single channels"] = Mistake(
        channel_stride(op), [[2, 3, 3, 6]] * outputs, {"x": [2, 4, 4, 6]}
    )
for op in ("Equal", "NotEqual"):
    MISTAKES[f"{op} of sizes that may differ"] = Mistake(comparison(op), [None], {"x": [2], "y": [3]})
for version in ("V2", "V3"):
    make, replace = f"MatrixDiag{version}", f"MatrixSetDiag{version}"
    MISTAKES |= {
        f"{make} of unknown length": Mistake(matrix_diag(make, [_], -1, -1, -1), [[_, _]], {"x": [3]}),
        f"{make} with unknown rows": Mistake(
            matrix_diag(make, [3], 0, _, 3), [[_, 3]], {"x": [3], "rows": np.int32(5)}
        ),
        f"{replace} of a band": Mistake(
            set_diag(replace, [_, 4], [2, 4], given("k", [0, 1])), [[_, 4]], {"x": [4, 4], "d": [2, 4]}
        ),
        f"{replace} of unknown diagonals": Mistake(
            set_diag(replace, None, [2, 4], placeholder("k", [2], "DT_INT32")),
            [None],
            {"x": [4, 4], "d": [2, 4], "k": np.int32([0, 1])},
        ),
    }

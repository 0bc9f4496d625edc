import pickle

import numpy as np
import pytest
from builders import T, const, loaded, placeholder, recorded, shape_of
from edited import FLOAT, attr, call, function, library, signed

import graphcore
from graphcore.transforms import PinnedSizeError, cut, fix_inputs, resize_inputs

X = placeholder("x", [1, 4])
RESHAPES = (
    X,
    const("first", [1, 2, 2]),
    f"a Reshape x first | {T}",
    const("second", [1, 4]),
    f"b Reshape a second | {T}",
    const("free", [-1, 2]),
    f"y Reshape b free | {T}",
)


def pins_of(graph, shapes):
    with pytest.raises(PinnedSizeError) as caught:
        resize_inputs(graph, shapes)
    assert all(repr(pin.node) in str(caught.value) for pin in caught.value.pins)
    assert pickle.loads(pickle.dumps(caught.value)).pins == caught.value.pins
    return {pin.node: pin.sources for pin in caught.value.pins}


@pytest.mark.parametrize(
    ("given", "expected"),
    [([None, 4], [None, 4]), ([-1, 4], [None, 4]), (np.array([8, 2]), [8, 2]), (["n"], [None]), (None, None)],
)
def test_what_follows_is_inferred_afresh(given, expected):
    graph = signed(loaded(f"{X}; {recorded([1, 4])}", f"y Relu x | {T}; {recorded([1, 4])}"), ["x"], ["y"])
    resized = resize_inputs(graph, {"x": given})
    assert (shape_of(resized, "y"), shape_of(graph, "y")) == (expected, [1, 4])
    assert (
        resized.get_tensor_by_name("y:0").shape.as_proto()
        == resized.signatures["serve"].outputs["y"].tensor_shape
    )


def test_recorded_shapes_that_still_hold_stay():
    unique = f"{T}; {recorded([3], [None])}"
    graph = loaded(
        placeholder("x", [None]), placeholder("z", [5]), f"a Unique x | {unique}", f"b Unique z | {unique}"
    )
    resized = resize_inputs(graph, {"x": [7], "z": [None]})
    assert (shape_of(resized, "a"), shape_of(resized, "b")) == ([3], [None])


def test_functions_forget_their_shapes():
    hint = attr("_output_shapes", "list { shape { dim { size: 1 } dim { size: 4 } } }")
    body = function("f", ["a"], "n:y:0", ("n", "Neg", ["a"], FLOAT + hint))
    traced = body[:-1] + hint.replace("_output", "_input") + f"arg_attr {{ key: 0 value {{ {hint} }} }} }}"
    resized = resize_inputs(loaded(X, call("y", "f", "x"), extra=library(traced)), {"x": [3, 4]})
    assert shape_of(resized, "y") == [3, 4]
    assert "_shapes" not in str(resized.as_graph_def().library)


@pytest.mark.parametrize("batch", [None, 8])
def test_pins_behind_pins_are_listed_and_can_be_mended(batch):
    graph = loaded(*RESHAPES)
    assert pins_of(graph, {"x": [batch, 4]}) == {"a": ("first:0",), "b": ("second:0",)}
    mended = fix_inputs(graph, {"first": [-1, 2, 2], "second": [-1, 4]})
    assert shape_of(resize_inputs(mended, {"x": [batch, 4]}), "y") == [batch and 16, 2]


def test_constants_that_are_operands_pin_too():
    graph = loaded(
        placeholder("x", [3, 4]),
        const("bias", np.zeros([3, 4], np.float32)),
        f"a Add x bias | {T}",
        const("state", np.zeros([3, 1], np.float32)),
        const("axis", 1),
        f"b ConcatV2 a state axis | {T}; N=i: 2",
    )
    assert pins_of(graph, {"x": [None, 4]}) == {"a": ("bias:0",), "b": ("state:0", "axis:0")}


def test_a_random_mask_is_mended_by_its_sizes():
    noise = "noise RandomUniform sizes | T=type: DT_INT32; dtype=type: DT_FLOAT"
    graph = loaded(
        placeholder("x", [3]), const("sizes", [3]), noise, f"mask Floor noise | {T}", f"y Mul x mask | {T}"
    )
    assert pins_of(graph, {"x": [5]}) == {"y": ("sizes:0",)}


def test_another_input_pins_until_it_is_resized_too():
    graph = loaded(placeholder("x", [3]), placeholder("z", [3]), f"y Pack x z | {T}; N=i: 2")
    assert pins_of(graph, {"x": [None]}) == {"y": ("z:0",)}
    assert shape_of(resize_inputs(graph, {"x": [None], "z": [None]}), "y") == [2, None]


def test_a_flattening_that_holds_the_batch_is_named():
    weights = const("w", np.zeros([4, 2], np.float32))
    graph = loaded(X, const("to", [1, -1]), f"flat Reshape x to | {T}", weights, f"y MatMul flat w | {T}")
    assert "flat" in pins_of(graph, {"x": [None, 4]})


def test_a_pin_in_a_function_has_its_inlined_name():
    sizes = attr("value", "tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 4 }")
    nodes = (
        ("to", "Const", [], attr("dtype", "type: DT_INT32") + sizes),
        ("n", "Reshape", ["a", "to:output:0"], FLOAT),
    )
    graph = loaded(X, call("y", "f", "x"), extra=library(function("f", ["a"], "n:output:0", *nodes)))
    assert pins_of(graph, {"x": [None, 4]}) == {"y/n": ("y/to:0",)}


def test_a_size_that_must_only_divide_evenly_is_open():
    graph = loaded(placeholder("x", [4, 3]), const("axis", 0), f"y Split axis x | {T}; num_split=i: 2")
    assert shape_of(resize_inputs(graph, {"x": [None, 3]}), "y") == [None, 3]
    assert list(pins_of(graph, {"x": [5, 3]})) == ["y"]


def test_only_placeholders_are_resized():
    with pytest.raises(ValueError, match=r"its op is Reshape.*transforms\.cut"):
        resize_inputs(loaded(*RESHAPES), {"a": [1]})
    with pytest.raises(TypeError, match="list of sizes"):
        resize_inputs(loaded(*RESHAPES), {"x": 3})


@pytest.mark.parametrize(("limit", "is_open"), [(512, True), (1, False)])
def test_a_size_with_a_limit_is_open_unless_that_leaves_one(limit, is_open):
    slice_attrs = f"{T}; Index=type: DT_INT32"
    graph = loaded(
        placeholder("x", [1]),
        *(const(name, [value]) for name, value in (("begin", 0), ("end", limit), ("step", 1))),
        f"head StridedSlice x begin end step | {slice_attrs}",
        f"y Pack x head | {T}; N=i: 2",
    )
    if is_open:
        assert shape_of(resize_inputs(graph, {"x": [None]}), "y") == [2, None]
    else:
        assert list(pins_of(graph, {"x": [None]})) == ["y"]


def test_a_constant_that_fits_only_the_new_sizes_is_mended_as_advised():
    graph = loaded(
        placeholder("x", [3, 4]), const("bias", np.zeros([3, 4], np.float32)), f"y Add x bias | {T}"
    )
    with pytest.raises(PinnedSizeError, match="first resize the inputs to an unknown rank"):
        resize_inputs(graph, {"x": [8, 4]})
    mended = fix_inputs(resize_inputs(graph, {"x": None}), {"bias": np.zeros([8, 4])})
    assert shape_of(resize_inputs(mended, {"x": [8, 4]}), "y") == [8, 4]


def test_a_scalar_input_of_an_old_graph_stays_a_scalar(tmp_path):
    old = loaded(placeholder("rate", [2]), placeholder("anything", []), producer=21)
    resized = resize_inputs(old, {"rate": []})
    with resized.as_default():
        graphcore.placeholder(graphcore.float32, [], "built")
    resized.save(tmp_path / "old.pb")
    saved = graphcore.load(tmp_path / "old.pb")
    assert [shape_of(saved, name) for name in ("rate", "built", "anything")] == [[], [], None]


def test_a_scalar_that_is_cut_out_of_an_old_graph_stays_a_scalar():
    old = loaded(const("rate", 0.5), f"y Neg rate | {T}", producer=21)
    assert shape_of(pickle.loads(pickle.dumps(cut(old, ["rate"]))), "rate") == []


@pytest.mark.parametrize("is_old_first", [False, True])
def test_a_scalar_input_stays_a_scalar_when_an_old_graph_is_merged(is_old_first):
    old, new = loaded(placeholder("anything", []), producer=21), loaded(placeholder("rate", []))
    target, source = (old, new) if is_old_first else (new, old)
    target.import_graph_def(source)
    merged = pickle.loads(pickle.dumps(target))
    assert (shape_of(merged, "rate"), shape_of(merged, "anything")) == ([], None)


def test_a_number_is_no_shape():
    graph = loaded(placeholder("x", [2]))
    assert shape_of(resize_inputs(graph, {"x": np.array([-1, 3])}), "x") == [None, 3]
    with pytest.raises(TypeError, match="'x:0'"):
        resize_inputs(graph, {"x": np.int64(3)})

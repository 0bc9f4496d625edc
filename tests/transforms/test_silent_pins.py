"""Resizes after which a graph would run, but compute something else."""

import pytest
from builders import INT, T, const, loaded, placeholder, shape_of
from edited import attr

from graphcore.transforms import PinnedSizeError, fix_inputs, resize_inputs

GATHER = "Tparams=type: DT_FLOAT; Tindices=type: DT_INT32"


def pins_of(graph, shape):
    try:
        resize_inputs(graph, {"x": shape})
    except PinnedSizeError as error:
        return {pin.node: pin.sources for pin in error.pins}
    return {}


@pytest.mark.parametrize(
    ("old", "target", "new", "mixes"),
    [
        ([1, 2, 2], [1, -1], [2, 2, 2], True),
        ([1, 2, 2], [1, -1], [None, 2, 2], True),
        ([1, 2, 2], [1, -1], [1, 5, 2], False),
        ([4, 6], [4, -1, 2], [8, 6], True),
        ([1, 6], [1, -1, 6], [3, 6], True),
        ([5, 1, 4], [-1, 1, 4], [5, 3, 4], True),
        ([None, 4, 4, 2], [-1, 32], [None, 8, 8, 2], True),
        ([None, 4, 4, 2], [-1, 32], [3, 4, 4, 2], False),
        ([1, 4, 4, 2], [-1, 32], [1, 8, 8, 2], True),
        ([None, 1, 1, 2], [-1, 2], [None, 3, 3, 2], True),
        ([None, 5, 2], [-1, 2], [None, 7, 2], False),
        ([1, 16], [-1, 4, 4], [5, 16], False),
        ([None, 16], [-1, 4, 4], [None, 4, 4], False),
        ([2, 6], [2, 6], [6, 2], True),
        ([1, 3], [-1], [2, 5], False),
    ],
)
def test_a_reshape_must_keep_rows_apart(old, target, new, mixes):
    graph = loaded(placeholder("x", old), const("to", target), f"y Reshape x to | {T}")
    assert pins_of(graph, new) == ({"y": ("to:0",)} if mixes else {})


def test_merged_axes_must_be_split_as_they_were():
    graph = loaded(
        placeholder("x", [2, 4, 3]),
        const("merge", [-1, 3]),
        f"steps Reshape x merge | {T}",
        const("split", [2, -1, 3]),
        f"y Reshape steps split | {T}",
    )
    assert pins_of(graph, [2, 6, 3]) == {}
    assert pins_of(graph, [4, 4, 3]) == {"y": ("split:0",)}
    assert shape_of(resize_inputs(fix_inputs(graph, {"split": [-1, 4, 3]}), {"x": [4, 4, 3]}), "y") == [
        4,
        4,
        3,
    ]


@pytest.mark.parametrize(("rows", "pins"), [(1, {"y": ("size:0",)}), (3, {})])
def test_a_slice_that_took_every_row_must_still_do_so(rows, pins):
    sizes = const("begin", [0, 0]), const("size", [1, 2])
    graph = loaded(placeholder("x", [rows, 2]), *sizes, f"y Slice x begin size | {T}; Index=type: DT_INT32")
    assert pins_of(graph, [4, 2]) == pins


def test_an_unrolled_loop_is_a_pin():
    rows = [(const(f"i{row}", row), f"row{row} Gather x i{row} | {GATHER}") for row in range(2)]
    assert pins_of(loaded(placeholder("x", [2, 3]), *rows[0], *rows[1]), [4, 3]) == {"row0": (), "row1": ()}


def switch_loop():
    frame = 'frame_name=s: "loop"'
    return loaded(
        placeholder("x", [5, 4]),
        const("zero", 0),
        const("count", 5),
        f"enter Enter zero | {INT}; {frame}",
        f"limit Enter count | {INT}; {frame}; is_constant=b: true",
        f"rows Enter x | {T}; {frame}; is_constant=b: true",
        f"merge Merge enter next | {INT}; N=i: 2",
        f"more Less merge limit | {INT}",
        "loop LoopCond more",
        f"switch Switch merge loop | {INT}",
        f"i Identity switch:1 | {INT}",
        f"row Gather rows i | {GATHER}",
        const("one", 1).replace("Const", "Const ^i"),
        f"step AddV2 i one | {INT}",
        f"next NextIteration step | {INT}",
    )


def functional_loop():
    state = {"i": "INT32", "count": "INT32", "rows": "FLOAT"}
    args = "".join(f'input_arg {{ name: "{name}" type: DT_{dtype} }}' for name, dtype in state.items())
    outputs = args.replace("input_arg", "output_arg").replace('name: "', 'name: "next_')
    returns = "".join(f'ret {{ key: "next_{name}" value: "{name}" }}' for name in state)
    ints = attr("T", "type: DT_INT32")
    gather = attr("Tparams", "type: DT_FLOAT") + attr("Tindices", "type: DT_INT32")
    step = f"""function {{ signature {{ name: "step" {args} {outputs} }}
        node_def {{ name: "row" op: "Gather" input: ["rows", "i"] {gather} }}
        node_def {{ name: "later" op: "AddV2" input: ["i", "i"] {ints} }}
        {returns.replace('value: "i"', 'value: "later:z:0"')} }}"""
    more = f"""function {{ signature {{ name: "more" {args} output_arg {{ name: "out" type: DT_BOOL }} }}
        node_def {{ name: "less" op: "Less" input: ["i", "count"] {ints} }}
        ret {{ key: "out" value: "less:z:0" }} }}"""
    types = " ".join(f"type: DT_{dtype}" for dtype in state.values())
    functions = 'cond=func { name: "more" }; body=func { name: "step" }'
    return loaded(
        placeholder("x", [5, 4]),
        const("first", 1),
        const("count", 5),
        f"loop While first count x | T=list {{ {types} }}; {functions}",
        extra=f"library {{ {step} {more} }}",
    )


@pytest.mark.parametrize("build", [switch_loop, functional_loop])
def test_a_loop_that_would_skip_rows_is_refused_until_its_count_is_mended(build):
    graph = build()
    assert pins_of(graph, [9, 4]) == pins_of(graph, [None, 4]) == {"loop": ("count:0",)}
    assert pins_of(graph, [5, 7]) == {}
    mended = fix_inputs(graph, {"count": 9})
    assert pins_of(mended, [9, 4]) == {}
    assert list(pins_of(mended, [12, 4])) == ["loop"]

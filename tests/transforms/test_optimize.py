"""What the optimiser keeps and drops. tests/conformance has TensorFlow compare the numbers."""

import numpy as np
import pytest
from builders import INT, T, const, loaded, placeholder, recorded, shape_of
from command_line import run
from edited import BRANCHES, FLAG, FLOAT, LOOP, attr, bodies, call, function, library, signed, wiring

import graphcore as gc
from graphcore import raw_ops, transforms
from graphcore.transforms.optimizer import pipeline

X = placeholder("x", [None, 4])
CHECK = f'check CheckNumerics x | {T}; message=s: "x"'


def optimized(*nodes, outputs="y", **options):
    graph = nodes[0] if isinstance(nodes[0], gc.Graph) else loaded(*nodes)
    result = transforms.optimize(graph, outputs, **options)
    assert wiring(transforms.optimize(result, outputs, **options)) == wiring(result)
    return result


def ops(graph):
    return " ".join(op.type for op in graph.get_operations() if op.type not in ("Const", "Placeholder"))


def built(function, shape=(None, 4)):
    with gc.Graph().as_default() as graph:
        gc.identity(function(gc.placeholder(gc.float32, shape, "x")), "y")
    return graph


def test_constants_fold_under_the_outputs_name():
    graph = optimized(const("a", [1, 2]), f"b Square a | {INT}", f"y Identity b | {INT}")
    assert wiring(graph) == {"y": "Const"}
    assert gc.read_constant(graph["y"]).tolist() == [1, 4]


def test_every_output_of_a_folded_node_keeps_waiting_for_a_check():
    parts = const("both", [1.0, 2.0]).replace("Const", "Const ^check"), f"parts Unpack both | {T}; num=i: 2"
    graph = optimized(X, CHECK, *parts, f"y Neg parts:1 | {T}")
    assert wiring(graph)["y"] == "Const ^check"


def test_a_known_size_keeps_waiting_for_a_check():
    graph = optimized(
        X,
        CHECK,
        f"shape Shape check | {T}",
        f"y Unpack shape | {INT}; num=i: 2",
        "z Neg y:1 | " + INT,
        outputs="z",
    )
    assert wiring(graph)["z"] == "Const ^check"


def test_a_check_that_cannot_fail_goes():
    def model(x):
        with gc.control_dependencies([raw_ops.Assert(condition=raw_ops.Shape(input=x)[0] >= 0, data=["?"])]):
            return raw_ops.EnsureShape(input=-x, shape=[None, 4])

    assert wiring(optimized(built(model))) == {"x": "Placeholder", "y": "Neg x"}


def test_control_edges_move_to_what_matters():
    nodes = f"a Neg check | {T}", f"b Exp x | {T}", "group NoOp ^a ^b", f"y Relu x ^group | {T}"
    assert wiring(optimized(X, CHECK, *nodes))["y"] == "Relu x ^check"


def test_recorded_shapes_decide_nothing_but_stay():
    nodes = f"a Neg x | {T}; {recorded([7, 4])}", f"y Shape a | {T}", f"z Identity a | {T}"
    graph = optimized(X, *nodes, outputs=["y", "z"])
    assert graph["y"].type == "Shape" and shape_of(graph, "z") == [7, 4]


def test_a_tensor_that_a_signature_feeds_is_a_barrier():
    nodes = const("a", 2.0), f"b Identity a | {T}", f"twin Identity a | {T}", f"y Mul b twin | {T}"
    graph = transforms.optimize(signed(loaded(*nodes), ["b"], ["y"]))
    assert wiring(graph) == {"a": "Const", "b": "Identity a", "y": "Mul b a"}


def test_inputs_stay_even_if_nothing_needs_them():
    graph = optimized(X, placeholder("unused"), f"y Rank x | {T}")
    assert wiring(graph) == {"x": "Placeholder", "unused": "Placeholder", "y": "Const"}


def test_without_outputs_every_end_stays():
    graph = transforms.optimize(
        loaded(X, f"a Neg x | {T}", f"b Neg x | {T}", f"c Identity b | {T}", "d NoOp ^b")
    )
    assert wiring(graph) == {"x": "Placeholder", "a": "Neg x", "c": "Identity a", "d": "NoOp"}


def test_all_after_a_written_reference_is_left_alone():
    variable = "v VariableV2 | dtype=type: DT_FLOAT; shape=shape {}"
    nodes = f"read Identity v | {T}", f"a Identity read | {T}", const("one", 1.0), f"y Assign v one ^a | {T}"
    graph = loaded(variable, *nodes)
    assert wiring(optimized(graph)) == wiring(graph)


def test_a_constant_branch_goes_with_its_dead_ends():
    nodes = X, const("flag", False), *BRANCHES, f"pivot Identity gate:1 | {T}"
    assert wiring(transforms.optimize(loaded(*nodes)))["y"] == "Neg x"
    assert ops(optimized(*nodes, skip="branches")) == "Switch Relu Neg Merge"


def test_a_branch_stays_if_an_output_or_a_check_would_go_with_it():
    assert "Switch" in ops(optimized(X, const("flag", False), *BRANCHES, outputs=["y", "yes"]))
    nodes = (
        f"gate Switch x flag | {T}",
        f"other Switch check flag | {T}",
        f"y Merge gate other:1 | {T}; N=i: 2",
    )
    assert "CheckNumerics" in ops(optimized(X, CHECK, const("flag", False), *nodes))


def test_a_constant_predicate_is_seen_inside_a_loop():
    flag = (
        const("flag", True),
        'inner Enter flag | T=type: DT_BOOL; frame_name=s: "loop"; is_constant=b: true',
    )
    choice = f"gate Switch switch:1 inner | {T}", f"no Neg gate | {T}", f"yes Exp gate:1 | {T}"
    loop = [node for node in LOOP if not node.startswith("body")]
    graph = optimized(
        placeholder("x", []), *flag, *choice, f"body Merge no yes | {T}; N=i: 2", *loop, outputs="exit"
    )
    assert not graph.find(type="Neg") and len(graph.find(type="Switch")) == 1


def test_a_loop_that_only_gave_a_size_goes():
    nodes = placeholder("x", []), *LOOP, f"y Rank x ^x | {T}", f"rank Rank exit | {T}"
    assert ops(optimized(*nodes)) == ""


def test_a_constant_in_a_branch_stays_in_it():
    nodes = f"gate Switch x flag | {T}", f"yes Rank gate:1 | {T}", f"no Size gate | {T}"
    graph = optimized(X, FLAG, *nodes, f"y Merge no yes | {INT}; N=i: 2")
    (pivot,) = graph["yes"].control_inputs
    assert (graph["yes"].type, pivot.inputs[0].name) == ("Const", "gate:1")


def test_a_function_is_simplified_for_what_all_its_callers_agree_on():
    size = ("size", "Size", ["v"], FLOAT)
    cast = (
        "cast",
        "Cast",
        ["size:output:0"],
        attr("SrcT", "type: DT_INT32") + attr("DstT", "type: DT_FLOAT"),
    )

    def body_after(*shapes):
        inputs = [placeholder(f"x{index}", shape) for index, shape in enumerate(shapes)]
        calls = [call(f"y{index}", "f", f"x{index}") for index in range(len(shapes))]
        graph = loaded(*inputs, *calls, extra=library(function("f", ["v"], "cast:y:0", size, cast)))
        return bodies(transforms.optimize(graph, skip="inlining"))["f"]

    assert body_after([3], [3]) == ["Const"]
    assert body_after([3], [4]) == body_after([3], [None]) == ["Size", "Cast"]


def test_a_recursive_function_is_left_in_place():
    recursive = function(
        "f", ["v"], "again:out:0", ("same", "Identity", ["v"], FLOAT), ("again", "f", ["same:output:0"], "")
    )
    assert bodies(optimized(loaded(X, "y f x", extra=library(recursive)))) == {"f": ["f"]}


def test_rounding_by_a_large_shift_stays():
    assert ops(optimized(built(lambda x: (x + 2.0**23) - 2.0**23))) == "AddV2 Sub"
    assert ops(optimized(built(lambda x: ((x + 3.0) * 2.0 - 1.0) / 4.0))) == "Mul AddV2"


def test_scales_go_into_the_weights():
    weights, scale = np.arange(8, dtype="f").reshape(4, 2), np.float32([2, -1])
    graph = optimized(built(lambda x: ((x * 3.0) @ weights + 1.0) * scale))
    product, bias = graph["y"].inputs
    assert ops(graph) == "MatMul BiasAdd"
    assert np.array_equal(gc.read_constant(product.op.inputs[1]), 3 * weights * scale)
    assert np.array_equal(gc.read_constant(bias), scale)


def test_large_weights_that_others_read_are_not_copied():
    def model(x):
        weights = gc.constant(np.ones([4, 1 << 17], "f"))
        return (x @ weights) * 2.0 + (-x @ weights)

    assert ops(optimized(built(model))) == "MatMul Mul Neg MatMul AddV2"


def test_the_growth_of_constants_is_limited(monkeypatch):
    def model(x):
        return raw_ops.AddN(inputs=[raw_ops.Fill(dims=[1 << 18], value=float(n)) * x for n in range(2, 6)])

    monkeypatch.setattr(pipeline, "MAX_GROWTH", 2 << 20)
    assert len(transforms.optimize(built(model, []), "y").find(type="Fill")) == 2


def test_a_rule_that_declines_leaves_the_growth_to_others(monkeypatch):
    def model(x):
        vast, plain = (gc.constant(np.full((4, 4), size, np.float32)) for size in (3e38, 3))
        return (x @ vast) * 2.0, raw_ops.Exp(x=x) @ vast, (x @ plain) * 4.0, raw_ops.Sin(x=x) @ plain

    monkeypatch.setattr(pipeline, "MAX_GROWTH", 150)
    graph = optimized(built(lambda x: raw_ops.Pack(values=model(x))))
    assert len(graph.find(type="Mul")) == 1


@pytest.mark.parametrize("count", [17, 65, 129])
def test_many_checks_are_all_waited_for(count):
    """The node loses and gains an edge for each, just past a power of two."""
    checks = [CHECK.replace("check", f"check{i}") for i in range(count)]
    copies = [f"copy{i} Identity check{i} | {T}" for i in range(count)]
    waits = " ".join(f"^copy{i}" for i in range(count))
    graph = optimized(X, *checks, *copies, f"y Exp x {waits} | {T}")
    assert {node.name for node in graph["y"].control_inputs} == {f"check{i}" for i in range(count)}


def test_a_constant_gets_all_its_bytes_up_to_a_mebibyte():
    with gc.Graph().as_default() as graph:
        gc.constant(1.0, shape=[1 << 18], name="small"), gc.constant(1.0, shape=[1 << 30], name="vast")
        gc.constant("a", shape=[3], name="words")
    values = {op.name: op.get_attr("value") for op in transforms.optimize(graph).find()}
    assert (len(values["small"].tensor_content), values["vast"].float_val) == (1 << 20, [1])
    assert values["words"].string_val == [b"a"] * 3


def test_lists_and_random_draws_are_no_duplicates():
    def model(x):
        lists = [
            raw_ops.EmptyTensorList(element_shape=[4], max_num_elements=2, element_dtype=gc.float32)
            for _ in "ab"
        ]
        draws = [raw_ops.RandomUniform(shape=[4], dtype=gc.float32) for _ in "ab"]
        return raw_ops.IdentityN(input=[*lists, *draws])[0]

    graph = transforms.optimize(built(model), "IdentityN")
    assert len(graph.find(type="EmptyTensorList")) == len(graph.find(type="RandomUniform")) == 2


def test_variables_stay_with_their_values():
    model = gc.load("examples/classifier")
    graph = transforms.optimize(model)
    assert graph.signatures["serving_default"] == model.signatures["serving_default"]
    assert not graph.functions and graph.variables
    assert all(
        np.array_equal(one.value, model.variables[name].value) for name, one in graph.variables.items()
    )


def test_it_reports_and_skips_by_name():
    counts, graph = {}, built(lambda x: gc.identity(x * 1.0) + 1.0)
    assert (
        ops(transforms.optimize(graph, "y", skip=["arithmetic", "scales"], report=counts.update))
        == "Mul AddV2"
    )
    assert set(counts) == {"identities", "duplicates"}
    with pytest.raises(ValueError, match=r"rewrite named 'fold'\. They are: arithmetic, branches"):
        transforms.optimize(graph, skip="fold")


def test_the_command_freezes_and_says_what_it_did(tmp_path):
    done = run("optimize", "examples/classifier", "-o", tmp_path / "out.pb")
    assert "nodes" in done.stdout and "identities" in done.stdout
    assert ops(gc.load(tmp_path / "out.pb")) == "MatMul BiasAdd ArgMax Softmax"
    run("optimize", "examples/classifier", "--keep-variables", "-o", f"{tmp_path}/kept/")
    assert all(one.value is not None for one in gc.load(tmp_path / "kept").variables.values())


@pytest.mark.parametrize("is_spread", [False, True])
def test_the_command_warns_of_dilations(tmp_path, is_spread):
    def model(x):
        conv = {"filter": np.ones((3, 3, 4, 4), np.float32), "strides": [1] * 4, "padding": "VALID"}
        if not is_spread:
            return raw_ops.Conv2D(input=x, dilations=[1, 2, 2, 1], **conv)
        x = raw_ops.SpaceToBatchND(input=x, block_shape=[2, 2], paddings=[[2, 2]] * 2)
        return raw_ops.BatchToSpaceND(
            input=raw_ops.Conv2D(input=x, **conv), block_shape=[2, 2], crops=[[0, 0]] * 2
        )

    built(model, (1, 6, 6, 4)).save(tmp_path / "in.pb")
    plain, skipping = (
        " ".join(run("optimize", tmp_path / "in.pb", *options, "-o", tmp_path / name).stderr.split())
        for name, options in (("a.pb", []), ("b.pb", ["--skip", "dilation"]))
    )
    assert "OpenCV" in plain and ("--skip dilation" in plain) == is_spread
    assert ("OpenCV" in skipping) != is_spread

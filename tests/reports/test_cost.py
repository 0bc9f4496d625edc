"""Counts that can be worked out on paper."""

import re

import numpy as np
import pytest
from builders import INT, T, const, loaded, placeholder, shape_text
from command_line import EXAMPLES, refusal, report, run
from functions import call_chain
from symbolic_builders import counted, func, function, graph_of, looped, types

import graphcore
from graphcore import SymbolicSize, raw_ops
from graphcore._core.analysis.op_costs import has_cost_rule
from graphcore._core.ops.registry import op_names

BATCH, SEQ = SymbolicSize("batch"), SymbolicSize("seq")
X = {"x": ["batch", "seq"]}
SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}


def given(*sizes, dtype=graphcore.float32):
    return graphcore.placeholder(dtype, sizes)


def ones(*sizes):
    return graphcore.constant(1.0, shape=sizes)


def cost_of(build):
    with graphcore.Graph().as_default() as graph:
        result = build()
    found = graphcore.cost(graph, outputs=result if isinstance(result, graphcore.Tensor) else result[0])
    assert not found.uncounted
    return found


def quantised(*sizes):
    return given(*sizes, dtype=graphcore.quint8)


def lstm_weights():
    return {"w": ones(3 + 5, 20), "wci": ones(5), "wcf": ones(5), "wco": ones(5), "b": ones(20)}


def cudnn(inputs, state, **attrs):
    return raw_ops.CudnnRNN(input=inputs, input_h=state, input_c=state, params=given(None), **attrs)


def sparse(**attrs):
    indices, shape = given(7, 2, dtype=graphcore.int64), graphcore.constant([4, 4], graphcore.int64)
    return raw_ops.SparseTensorDenseMatMul(a_indices=indices, a_values=given(7), a_shape=shape, **attrs)


RANGES = {"min_a": 0.0, "max_a": 1.0, "min_b": 0.0, "max_b": 1.0}
PRODUCTS = {
    "matmul": (lambda: given(None, 3) @ ones(3, 5), 15 * BATCH),
    "transposed": (
        lambda: raw_ops.MatMul(a=given(3, 2), b=ones(5, 3), transpose_a=True, transpose_b=True),
        30,
    ),
    "broadcast": (lambda: raw_ops.BatchMatMulV2(x=given(7, 1, 3, 2), y=ones(4, 3, 5), adj_x=True), 28 * 30),
    "einsum": (lambda: raw_ops.Einsum(inputs=[given(2, 3, 4), ones(4, 5, 6)], equation="abc,cde->abde"), 720),
    "ellipsis": (lambda: raw_ops.Einsum(inputs=[given(2, 3, 4), given(3, 4)], equation="...c,...c->..."), 24),
    "permutation": (lambda: raw_ops.Einsum(inputs=[given(2, 3)], equation="ab->ba"), 0),
    "conv": (
        lambda: raw_ops.Conv2D(input=given(None, 8, 8, 3), filter=ones(3, 3, 3, 4), **SAME),
        6912 * BATCH,
    ),
    "groups": (lambda: raw_ops.Conv2D(input=given(1, 8, 8, 4), filter=ones(3, 3, 2, 6), **SAME), 64 * 6 * 18),
    "channels first": (
        lambda: raw_ops.Conv2D(input=given(1, 3, 8, 8), filter=ones(3, 3, 3, 4), data_format="NCHW", **SAME),
        6912,
    ),
    "depthwise": (
        lambda: raw_ops.DepthwiseConv2dNative(input=given(1, 8, 8, 3), filter=ones(3, 3, 3, 2), **SAME),
        64 * 6 * 9,
    ),
    "volume": (
        lambda: raw_ops.Conv3D(
            input=given(1, 4, 4, 4, 2), filter=ones(2, 2, 2, 2, 3), strides=[1] * 5, padding="VALID"
        ),
        27 * 3 * 16,
    ),
    "transposed conv": (
        lambda: raw_ops.Conv2DBackpropInput(
            input_sizes=[1, 8, 8, 3],
            filter=ones(3, 3, 3, 4),
            out_backprop=given(1, 4, 4, 4),
            strides=[1, 2, 2, 1],
            padding="SAME",
        ),
        16 * 4 * 27,
    ),
    "filter gradient": (
        lambda: raw_ops.Conv2DBackpropFilter(
            input=given(1, 8, 8, 3), filter_sizes=[3, 3, 3, 4], out_backprop=given(1, 8, 8, 4), **SAME
        ),
        6912,
    ),
    "depthwise gradient": (
        lambda: raw_ops.DepthwiseConv2dNativeBackpropFilter(
            input=given(1, 8, 8, 3), filter_sizes=[3, 3, 3, 2], out_backprop=given(1, 8, 8, 6), **SAME
        ),
        64 * 6 * 9,
    ),
    "padded conv": (
        lambda: raw_ops.FusedPadConv2D(
            input=given(1, 6, 6, 3),
            paddings=[[0, 0], [1, 1], [1, 1], [0, 0]],
            filter=ones(3, 3, 3, 4),
            mode="REFLECT",
            **SAME,
        ),
        6912,
    ),
    "quantised": (lambda: raw_ops.QuantizedMatMul(a=quantised(2, 3), b=quantised(3, 5), **RANGES), 30),
    "sparse": (lambda: sparse(b=given(4, 5)), 35),
    "sparse adjoint": (lambda: sparse(b=given(5, 4), adjoint_b=True), 35),
    "lstm cell": (
        lambda: raw_ops.LSTMBlockCell(
            x=given(2, 3), cs_prev=given(2, 5), h_prev=given(2, 5), **lstm_weights()
        ),
        2 * 160,
    ),
    "lstm": (
        lambda: raw_ops.BlockLSTMV2(
            seq_len_max=6, x=given(9, 2, 3), cs_prev=given(2, 5), h_prev=given(2, 5), **lstm_weights()
        ),
        6 * 2 * 160,
    ),
    "gru cell": (
        lambda: raw_ops.GRUBlockCell(
            x=given(2, 3), h_prev=given(2, 5), w_ru=ones(8, 10), w_c=ones(8, 5), b_ru=ones(10), b_c=ones(5)
        ),
        2 * 120,
    ),
    "cudnn": (lambda: cudnn(given(9, 2, 3), given(1, 2, 5)), 18 * 160),
    "cudnn layers": (
        lambda: cudnn(given(9, 2, 3), given(4, 2, 5), rnn_mode="gru", direction="bidirectional"),
        18 * 2 * 15 * ((3 + 5) + (10 + 5)),
    ),
}


@pytest.mark.parametrize(("build", "macs"), PRODUCTS.values(), ids=PRODUCTS)
def test_multiply_adds(build, macs):
    assert cost_of(build).macs == macs


def test_each_fused_op_adds_one_flop_for_each_output():
    attrs = f'{T}; num_args=i: 1; fused_ops=list {{ s: "BiasAdd" s: "Relu" }}'
    weights = const("w", np.ones((3, 5), np.float32)), const("b", np.ones(5, np.float32))
    found = graphcore.cost(loaded(placeholder("x", [2, 3]), *weights, f"y _FusedMatMul x w b | {attrs}"))
    assert (found.macs, found.flops, found.parameters) == (30, 80, 20)


@pytest.mark.parametrize(
    ("build", "flops"),
    [
        (lambda: given(2, 1) + ones(3), 6),
        (lambda: raw_ops.Softmax(logits=given(2, 3)), 30),
        (lambda: raw_ops.Sum(input=given(2, 3), axis=[1]), 6),
        (lambda: raw_ops.AddN(inputs=[given(4), given(4), given(4)]), 8),
        (lambda: raw_ops.MaxPool(input=given(1, 4, 4, 2), ksize=[1, 3, 3, 1], **SAME), 32 * 9),
        (lambda: raw_ops.RFFT(input=given(3, 500), fft_length=[512]), 3 * 2.5 * 512 * 9),
        (lambda: raw_ops.MatrixInverse(input=given(5, 4, 4)), 5 * 2 * 64),
        (lambda: raw_ops.Transpose(x=given(2, 3), perm=[1, 0]), 0),
        (lambda: raw_ops.Prod(input=raw_ops.Shape(input=given(None, 3)) + 1, axis=[0]), 0),
    ],
)
def test_other_arithmetic(build, flops):
    found = cost_of(build)
    assert (found.macs, found.flops) == (0, flops)


def test_the_ops_that_multiply_and_add_but_have_no_rule():
    words = re.compile(
        "MatMul|Matmul|Conv(?!ert)|Einsum|Dot|LSTM|GRU|RNN|Matrix(?!Diag|Set|Band)|Svd|Eig|Qr|Solve"
    )
    without = {op for op in op_names() if words.search(op) and not has_cost_rule(op)}
    # Their work depends on the values, or on the algorithm that a device chooses.
    iterative = """
        Eig MatrixExponential MatrixLogarithm MatrixSolveLs MatrixSquareRoot Qr SelfAdjointEig
        SelfAdjointEigV2 Svd XlaSelfAdjointEig XlaSvd
    """
    banded = "BandedTriangularSolve TridiagonalSolve RiscTriangularSolve"
    assert {op for op in without if not re.search("SparseMatrix|^Batch|^LoadAndRemap", op)} == {
        *iterative.split(),
        *banded.split(),
    }
    assert {op for op in without if "MatMul" in op} == {"SparseMatrixSparseMatMul"}


def test_what_cannot_be_counted_is_named_with_its_reason():
    graph = loaded(
        placeholder("x", [2, 2]),
        f"known MatMul x x | {T}",
        f"values Svd known | {T}",
        "mine Custom values",
        f"y MatMul mine mine | {T}",
    )
    found = graphcore.cost(graph)
    assert found.macs == 8 and list(found.uncounted) == ["values", "mine", "y"]
    assert "no rule" in found.uncounted["values"] and "not registered" in found.uncounted["mine"]
    assert "shape" in found.uncounted["y"] and "mine" in found.unsized
    assert graphcore.cost(graph, {"mine": [3, 3]}).macs == 8 + 27


def test_constants_and_unread_nodes_are_free():
    with graphcore.Graph().as_default() as graph:
        x = given(4, 3)
        y = x @ (ones(3, 3) @ ones(3, 5))
        x @ ones(3, 100)
    found = graphcore.cost(graph, outputs=y)
    assert (found.macs, found.parameters) == (60, 24)


def test_arithmetic_on_a_variable_counts_only_if_the_run_changes_it():
    graph = loaded(
        placeholder("x", [2, 2]),
        f"w VariableV2 | dtype=type: DT_FLOAT; shape={shape_text([2, 2])}",
        f"square MatMul w w | {T}",
        f"y MatMul x square | {T}",
        f"step AssignAdd w y | {T}",
    )
    assert graphcore.cost(graph, outputs="y").macs == 8
    assert graphcore.cost(graph, outputs="step").macs == 16


def test_freezing_changes_nothing():
    model = graphcore.load(EXAMPLES / "classifier")
    before, after = graphcore.cost(model), graphcore.cost(graphcore.transforms.freeze(model))
    assert (before.macs, before.parameters) == (after.macs, after.parameters) == (6 * BATCH, 8)


def gram(name, source="x"):
    """It costs batch*batch*seq."""
    return f"{name} MatMul {source} {source} | {T}; transpose_b=b: true"


def switch_loop(*counter):
    body = [*looped("h", "x", "squashed"), gram("inner", "h"), f"mixed MatMul inner h | {T}"]
    return graph_of(*counter, *body, f"squashed Tanh mixed | {T}")


def counting(start, step, test):
    return [*looped("i", start, "i_plus", INT), f"i_plus {step} | {INT}", *test, "go_on LoopCond i_less"]


FLAG = "i_less LogicalAnd in_range flag"
COUNTERS = {
    "up": (counted(), lambda n: n),
    "fixed": (counted("two"), lambda n: 2),
    "never": (counted("zero"), lambda n: 0),
    "inclusive": (
        counting("two", "AddV2 one i", [f"i_less LessEqual i_merge sizes:1 | {INT}"]),
        lambda n: n - 1,
    ),
    "in twos": (
        counting("zero", "AddV2 i two", [f"i_less Greater sizes:1 i_merge | {INT}"]),
        lambda n: -(-n // 2),
    ),
    "down": (counting("sizes:1", "Sub i one", [f"i_less GreaterEqual i_merge one | {INT}"]), lambda n: n),
    "until equal": (
        counting("zero", "AddV2 i one", [f"i_less NotEqual i_merge sizes:1 | {INT}"]),
        lambda n: n,
    ),
    "at most": (
        counting("zero", "AddV2 i one", [f"in_range Less i_merge sizes:1 | {INT}", FLAG]),
        lambda n: n,
    ),
}


@pytest.mark.parametrize(("counter", "trips"), COUNTERS.values(), ids=COUNTERS)
def test_a_switch_loop_counts_each_iteration(counter, trips):
    graph = switch_loop(*counter)
    symbolic = graphcore.cost(graph, X, outputs="h_end")
    for steps in (1, 4, 7):
        expected = trips(steps) * 2 * 9 * steps
        assert graphcore.cost(graph, {"x": [3, steps]}, outputs="h_end").macs == expected
        assert eval(str(symbolic.macs), {"batch": 3, "seq": steps}) == expected


@pytest.mark.parametrize(
    "counter",
    [["go_on LoopCond flag"], counting("one", "Mul i two", [f"i_less Less i_merge sizes:1 | {INT}"])],
)
def test_a_loop_without_a_count_is_not_counted(counter):
    found = graphcore.cost(switch_loop(*counter), X, outputs="h_end")
    assert found.macs == 0 and set(found.uncounted) == {"inner", "mixed", "squashed"}
    assert "'loop', whose count is not known" in found.uncounted["inner"]


def test_a_while_counts_only_the_variables_that_are_read():
    state = "i:INT32 n:INT32 h:FLOAT spare:FLOAT"
    steps = [const("one", 1), f"next AddV2 i one:output:0 | {INT}", f"a Tanh h | {T}", f"b Exp spare | {T}"]
    functions = [
        function("step", state, "next:z:0:INT32 n:INT32 a:y:0:FLOAT b:y:0:FLOAT", *steps),
        function("test", state, "less:z:0:BOOL", f"less Less i n | {INT}"),
    ]
    attrs = f"T={types('INT32 INT32 FLOAT FLOAT')}; body={func('step')}; cond={func('test')}"
    graph = graph_of(f"loop While zero sizes:1 x x | {attrs}", functions=functions)
    found = graphcore.cost(graph, X, outputs="loop:2")
    assert found.nodes == {"loop/body/a": ("Tanh", 0, BATCH * SEQ * SEQ, 0)}
    assert graphcore.cost(graph, X, outputs=["loop:2", "loop:3"]).flops == 2 * BATCH * SEQ * SEQ


BRANCHES = [
    function("rows", "x:FLOAT", "y:product:0:FLOAT", gram("y")),
    function("columns", "x:FLOAT", "y:product:0:FLOAT", f"y MatMul x x | {T}; transpose_a=b: true"),
    function("cheap", "x:FLOAT", "x:FLOAT"),
]


def choosing(predicate, first, second, *nodes):
    attrs = (
        f"Tin={types('FLOAT')}; Tout={types('FLOAT')}; then_branch={func(first)}; else_branch={func(second)}"
    )
    graph = graph_of(*nodes, f"y If {predicate} x | Tcond=type: DT_BOOL; {attrs}", functions=BRANCHES)
    return graphcore.cost(graph, X, outputs="y")


def test_the_dearer_branch_counts():
    found = choosing("flag", "cheap", "rows")
    assert found.macs == BATCH * BATCH * SEQ and list(found.nodes) == ["y/else_branch/y"]
    assert choosing("flag", "rows", "rows").macs == found.macs


def test_which_branch_is_dearer_may_depend_on_the_sizes():
    found = choosing("flag", "rows", "columns")
    for batch, seq in (2, 9), (9, 2):
        assert found.macs.evaluate(batch=batch, seq=seq) == 162
        assert found.flops.evaluate(batch=batch, seq=seq) == 324
        assert sum(each.macs.evaluate(batch=batch, seq=seq) for each in found.nodes.values()) == 162


def test_a_predicate_that_is_known_decides():
    assert choosing("no", "rows", "cheap", const("no", False)).macs == 0
    found = choosing("is_long", "rows", "cheap", f"is_long Greater sizes:1 two | {INT}")
    assert [found.macs.evaluate(batch=5, seq=seq) for seq in (2, 3)] == [0, 75]


@pytest.mark.parametrize(("predicate", "products"), [("flag", 2), ("yes", 1)])
def test_switch_and_merge_choose_alike(predicate, products):
    graph = graph_of(
        const("yes", True),
        f"switch Switch x {predicate} | {T}",
        gram("a", "switch:1"),
        gram("b", "switch"),
        gram("c", "switch"),
        f"sum AddV2 b c | {T}",
        f"y Merge a sum | {T}; N=i: 2",
    )
    assert graphcore.cost(graph, X, outputs="y").macs == products * BATCH * BATCH * SEQ


def test_each_call_counts_but_its_weights_count_once():
    body = const("w", np.ones((3, 3), np.float32)), f"y MatMul x w:output:0 | {T}", gram("unread")
    layer = function("layer", "x:FLOAT", "y:product:0:FLOAT", *body)
    found = graphcore.cost(graph_of("a layer x", "b layer a", functions=[layer]), {"x": [2, 3]}, outputs="b")
    assert (found.macs, found.parameters, list(found.nodes)) == (36, 9, ["a/y", "b/y"])


def test_calls_that_double_at_each_level_do_not_hold_up_a_summary():
    assert graphcore.summarize(call_chain(60, calls=2).SerializeToString()).cost is None


def test_the_peak_frees_what_is_dead_and_copies_no_view():
    def build():
        y = x = given(None, 100)
        for _ in range(5):
            y = raw_ops.Tanh(x=raw_ops.Reshape(tensor=y, shape=[-1, 100]))
        return y + x

    assert cost_of(build).peak_bytes == 3 * 400 * BATCH


@pytest.mark.parametrize("file", ["encoder.pb", "lstm_tagger.pb", "mobilenet_v2.pb"])
def test_formulas_agree_with_counts_at_fixed_sizes(file):
    graph = graphcore.load(EXAMPLES / file)
    found = graphcore.cost(graph)
    assert not found.uncounted and not found.unsized
    for number in (33, 224, 400):
        sizes = {"batch": 3, "length": number, "height": number, "width": 97}
        inputs = {
            name: [sizes.get(str(size), size) for size in shape] for name, shape in found.inputs.items()
        }
        fixed = graphcore.cost(graph, inputs)
        for total in ("macs", "flops", "peak_bytes"):
            assert getattr(found, total).evaluate(sizes) == getattr(fixed, total), total


def test_the_shares_add_up():
    found = graphcore.cost(EXAMPLES / "encoder.pb", {"ids": ["batch", "seq"]})
    assert found.macs == 384 * BATCH * SEQ * SEQ + 147456 * BATCH * SEQ + 128 * BATCH
    for shares in (found.nodes, found.ops, found.scopes(1), found.scopes(depth=2)):
        for total in ("macs", "flops", "parameters"):
            assert sum(getattr(each, total) for each in shares.values()) == getattr(found, total)
    assert found.scopes(2)["layer_0/q"].parameters == 64 * 65


def test_open_sizes_that_must_be_equal_share_a_name():
    inputs = placeholder("x", [None, None]), placeholder("mask", [None, None]), placeholder("z", [None, None])
    found = graphcore.cost(loaded(*inputs, f"masked Mul x mask | {T}", f"y MatMul masked z | {T}"))
    assert str(found.inputs) == "{'x:0': (batch, length), 'mask:0': (batch, length), 'z:0': (length, z_1)}"


def test_a_result_outlasts_its_file(tmp_path):
    """A file of this size is mapped, and not read."""
    path = tmp_path / "model.pb"
    weights = const("w", np.ones((1500, 1500), np.float32))
    loaded(placeholder("x", [None, 1500]), weights, f"y MatMul x w | {T}").save(path)
    found = graphcore.cost(path)
    path.write_bytes(b"")
    assert found.nodes == {"y": ("MatMul", 1500**2 * BATCH, 2 * 1500**2 * BATCH, 1500**2)}
    assert (found.peak_bytes, found.unsized) == (2 * 4 * 1500 * BATCH, [])


def test_a_result_outlasts_edits_of_its_graph():
    def figures(found):
        return found.nodes, found.ops, found.scopes(), found.peak_bytes, found.unsized

    graph = loaded(placeholder("x", [None, 4]), f"a/y Neg x | {T}", "odd Unknown a/y")
    expected = figures(graphcore.cost(graph))
    assert list(expected[0]) == ["a/y"] and expected[3] == 32 * BATCH
    before = graphcore.cost(graph)
    with pytest.raises(KeyError), graph.edit():
        with graph.as_default():
            added = graphcore.raw_ops.Tanh(x=graph.get_tensor_by_name("a/y:0"), name="undone")
        during = graphcore.cost(graph, outputs=added)
        raise KeyError
    with graph.as_default():
        graphcore.raw_ops.Sin(x=graph.get_tensor_by_name("x:0"), name="in_its_place")
    graph.get_operation_by_name("a/y").rename("b/z")
    assert figures(before) == expected
    assert (list(during.nodes), list(during.ops), during.peak_bytes) == (
        ["a/y", "undone"],
        ["Neg", "Tanh"],
        32 * BATCH,
    )


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"signature": "other"}, "no signature 'other'. It has 'serving_default'"),
        ({"inputs": {"features": [1, 4]}}, "cannot be given"),
        ({"inputs": {"feature": [1, 3]}}, "no tensor 'feature'"),
        ({"inputs": {"features": [2**62, 3]}}, "64 bits"),
        ({"outputs": "score"}, "Did you mean 'scores'"),
    ],
)
def test_refusals(options, reason):
    with pytest.raises(ValueError, match=reason):
        graphcore.cost(EXAMPLES / "classifier", **options)


def test_the_command():
    arguments = "cost", EXAMPLES / "encoder.pb", "--input", "ids=batch,seq"
    shown = run(*arguments, "--at", "seq=512").stdout
    assert "176 M" in shown and re.search(r"\n  layer_0 +[█▋]+ +33.3%.*\n    q ", shown)
    assert "    q " not in run(*arguments, "--depth", "1").stdout
    found = report("cost", EXAMPLES / "classifier", "--input", "features=4,3")
    assert (found["macs"], found["signature"], found["inputs"]) == (
        24,
        "serving_default",
        {"features": [4, 3]},
    )
    assert "batch, seq" in refusal(*arguments, "--at", "length=3")


def test_what_the_call_does_not_need_is_not_inferred():
    graph = graph_of(*counted(), *looped("h", "x", "bad"), f"bad MatMul h h | {T}", gram("y"))
    assert graphcore.cost(graph, {"x": [2, 3]}, outputs="y").macs == 12


def test_a_word_in_its_name_does_not_make_an_op_free():
    assert cost_of(lambda: raw_ops.TopKUnique(input=given(2, 9), k=3)).flops == 18
    assert cost_of(lambda: raw_ops.RandomGammaGrad(alpha=given(4), sample=given(4))).flops == 4
    assert not has_cost_rule("BoostedTreesCalculateBestFeatureSplit")
    assert not has_cost_rule("RetrieveTPUEmbeddingRMSPropParameters")

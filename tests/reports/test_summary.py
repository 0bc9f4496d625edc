import numpy as np
import pytest
from builders import INT, T, const, loaded, names, placeholder, shape_text
from command_line import EXAMPLES, run
from symbolic_builders import function

import graphcore


def variable(name, sizes):
    return f"{name} VariableV2 | dtype=type: DT_FLOAT; shape={shape_text(sizes)}"


def random(name):
    return f"{name} RandomUniform sizes | T=type: DT_INT32; dtype=type: DT_FLOAT"


def trained():
    return loaded(
        placeholder("x", [None, 4]),
        placeholder("labels", [None, 2]),
        placeholder("rate", []),
        variable("w", [4, 2]),
        variable("w/Momentum", [4, 2]),
        const("sizes", [4, 2]),
        random("start"),
        f"w/Assign Assign w start | {T}",
        f"h MatMul x w | {T}",
        f"y Tanh h | {T}",
        f"difference SquaredDifference y labels | {T}",
        f"total L2Loss difference | {T}",
        const("tag", b"total"),
        f"log ScalarSummary tag total | {T}",
        f"gradients/h_grad/MatMul MatMul x difference | {T}; transpose_a=b: true",
        f"gradients/unread Neg gradients/h_grad/MatMul | {T}",
        f"step ApplyMomentum w w/Momentum rate gradients/h_grad/MatMul rate | {T}",
        const("save/Const", b"model"),
        "save/RestoreV2 RestoreV2 save/Const keys slices | dtypes=list { type: DT_FLOAT }",
        const("keys", [b"w"]),
        const("slices", [b""]),
        f"save/Assign Assign w save/RestoreV2 | {T}",
    )


def test_a_training_graph_leads_with_its_prediction_and_ends_with_chores():
    assert [(each.name, each.role) for each in graphcore.summarize(trained()).outputs] == [
        ("y:0", "prediction"),
        ("total:0", "loss or metric"),
        ("step:0", "update"),
        ("gradients/unread:0", "gradient"),
        ("log:0", "summary"),
        ("w/Assign:0", "initialiser"),
        ("save/Assign:0", "saver"),
    ]


def test_inputs_and_parameters_leave_out_what_only_training_needs():
    summary = graphcore.summarize(trained())
    assert [(each.name, each.role) for each in summary.inputs] == [("x:0", "required"), ("labels:0", "extra")]
    assert names(summary.other_inputs) == ["rate:0"]
    assert summary.parameters == (8, 32, 8, 0, 8)
    assert summary.leftovers == []


def test_an_assert_or_a_shape_does_not_hide_an_output():
    graph = loaded(
        placeholder("x", [3]),
        f"y Neg x | {T}",
        f"size Shape y | {T}",
        f"finite IsFinite y | {T}",
        const("axis", [0]),
        "all All finite axis",
        "guard Assert all y | T=list { type: DT_FLOAT }",
    )
    assert [(each.name, each.role) for each in graphcore.summarize(graph).outputs] == [
        ("y:0", "prediction"),
        ("size:0", "other"),
    ]


def test_an_unknown_op_can_be_the_output():
    summary = graphcore.summarize(loaded(placeholder("x"), "boxes Detect x @/gpu:0"))
    assert summary.outputs == [("boxes", None, None, "Detect", "prediction")]
    assert (summary.unknown_ops, summary.devices) == ({"Detect": 1}, {"/gpu:0": 1})


def test_constants_count_as_parameters_unless_they_are_sizes_or_lone_numbers():
    graph = loaded(
        placeholder("x"),
        const("w", np.zeros((3, 5), np.float32)),
        const("half", 0.5),
        const("sizes", [-1, 3]),
        f"flat Reshape x sizes | {T}",
        f"h MatMul flat w | {T}",
        f"y Mul h half | {T}",
    )
    assert graphcore.summarize(graph).parameters == (15, 60, 0, 15, 0)


@pytest.mark.parametrize(
    ("file", "inputs", "output", "parameters"),
    [
        ("encoder.pb", ["ids:0"], "dense/BiasAdd:0", 246_850),
        ("lstm_tagger.pb", ["frames:0"], "tags:0", 7_737),
        ("mobilenet_v2.pb", ["x:0"], "Identity:0", 2_257_984),
    ],
)
def test_examples(file, inputs, output, parameters):
    summary = graphcore.summarize(EXAMPLES / file)
    assert (names(summary.inputs), summary.outputs[0].name) == (inputs, output)
    assert summary.parameters.total == parameters


def test_op_counts_include_functions():
    graph_def = graphcore.read_graph_def(EXAMPLES / "classifier")
    ops = [node.op for node in graph_def.node]
    ops += [node.op for function in graph_def.library.function for node in function.node_def]
    assert graphcore.summarize(EXAMPLES / "classifier").ops == {op: ops.count(op) for op in ops}


NOISE = """library { function {
  signature { name: "noise" input_arg { name: "sizes" type: DT_INT32 }
    output_arg { name: "out" type: DT_FLOAT } }
  node_def { name: "draw" op: "RandomStandardNormal" input: "sizes"
    attr { key: "T" value { type: DT_INT32 } } attr { key: "dtype" value { type: DT_FLOAT } } }
  ret { key: "out" value: "draw:output:0" } } }"""


def test_leftovers_are_those_that_the_outputs_depend_on():
    graph = loaded(
        "data IteratorV2 | shared_name=s: ''; container=s: ''; output_types=list { type: DT_FLOAT }; "
        "output_shapes=list { shape { unknown_rank: true } }",
        "x IteratorGetNext data | output_types=list { type: DT_FLOAT }; "
        "output_shapes=list { shape { unknown_rank: true } }",
        const("sizes", [3]),
        random("unrelated"),
        "call noise sizes",
        f"serving FusedBatchNorm x call call call call | {T}; is_training=b: false",
        f"training FusedBatchNorm serving call call call call | {T}",
        extra=NOISE,
    )
    from_call = ("random op", "draw", "RandomStandardNormal", "noise")
    iterator = ("iterator", "x", "IteratorGetNext", None)
    batch_norm = ("batch norm in training mode", "training", "FusedBatchNorm", None)
    assert graphcore.summarize(graph).leftovers == [iterator, batch_norm, from_call]
    assert graphcore.training_leftovers(graph, "serving:0") == [iterator, from_call]


def test_a_long_list_of_outputs_keeps_the_deepest():
    graph = loaded(placeholder("x"), *(f"y{i} Neg x | {T}" for i in range(5)), f"z Neg y2 | {T}")
    summary = graphcore.summarize(graph, most_outputs=2)
    assert (names(summary.outputs), summary.unlisted_outputs) == (["z:0", "y0:0"], 3)


def test_a_tensor_inside_a_loop_is_no_output():
    graph = loaded(
        placeholder("x"),
        placeholder("go", [], "DT_BOOL"),
        f"enter Enter x | {T}; frame_name=s: 'loop'",
        f"merge Merge enter next | {T}; N=i: 2",
        f"switch Switch merge go | {T}",
        f"next NextIteration switch:1 | {T}",
        f"unread Neg switch:1 | {T}",
        f"exit Exit switch | {T}",
    )
    assert names(graphcore.summarize(graph).outputs) == ["exit:0"]


def test_a_damaged_signature_is_named_as_damage():
    content = (EXAMPLES / "classifier/saved_model.pb").read_bytes()
    with pytest.raises(ValueError, match="damaged"):
        graphcore.summarize(content.replace(b"serving/predict", b"serving/\xffredict"))


def test_an_empty_graph():
    summary = graphcore.summarize(graphcore.Graph())
    assert (summary.nodes, summary.inputs, summary.outputs, summary.ops) == (0, [], [], {})


def test_the_cost_is_given_where_the_inputs_allow_it():
    product = const("w", np.ones((3, 5), np.float32)), f"y MatMul x w | {T}"
    cost = graphcore.summarize(loaded(placeholder("x", [None, 3]), *product)).cost
    assert str(cost) == "CostTotals(inputs={'x:0': (batch, 3)}, macs=15*batch, flops=30*batch, uncounted=0)"
    assert graphcore.summarize(loaded(placeholder("x"), *product)).cost is None
    assert "\n6*batch multiply-adds\n" in run("summary", EXAMPLES / "classifier").stdout


def test_what_a_function_does_not_use_is_no_leftover_and_no_parameter():
    draw = f"draw RandomUniform sizes | {INT}; dtype=type: DT_FLOAT"
    body = draw, const("spare", np.ones(7, np.float32)), f"noisy AddV2 draw:output:0 spare:output:0 | {T}"
    layer = function("layer", "x:FLOAT sizes:INT32", "x:FLOAT noisy:z:0:FLOAT", *body)
    for port, leftovers, parameters in (0, [], 0), (1, ["draw"], 7):
        nodes = placeholder("x"), const("sizes", [7]), "call layer x sizes", f"y Neg call:{port} | {T}"
        summary = graphcore.summarize(loaded(*nodes, extra=f"library {{ {layer} }}"))
        assert ([each.node for each in summary.leftovers], summary.parameters.total) == (
            leftovers,
            parameters,
        )


def test_a_counter_is_no_parameter():
    assert graphcore.summarize(EXAMPLES / "classifier").parameters.total == 3 * 2 + 2


def test_python_functions_are_named():
    floats = "list { type: DT_FLOAT }"
    graph = loaded(placeholder("x"), f"y PyFunc x | token=s: 'pyfunc_0'; Tin={floats}; Tout={floats}")
    assert graphcore.summarize(graph).python_calls == [("y", "PyFunc", None)]
    with pytest.warns(UserWarning, match="Python functions, which are not in the file: 'y'"):
        assert graphcore.check(graph) == []


def predictions(*nodes):
    return [each.name for each in graphcore.summarize(loaded(*nodes)).outputs if each.role == "prediction"]


def test_a_gradient_is_an_output_where_nothing_trains():
    forward = placeholder("x", [None, 4]), variable("w", [4, 4]), f"h MatMul x w | {T}", f"y Tanh h | {T}"
    by_input = f"gradients/y_grad TanhGrad y y | {T}", f"gradients/by_x MatMul gradients/y_grad w | {T}"
    by_weight = f"gradients/by_w MatMul x gradients/y_grad | {T}; transpose_a=b: true"
    assert predictions(*forward, *by_input, by_weight, f"forces Neg gradients/by_x | {T}") == ["forces:0"]
    assert predictions(*forward, *by_input, by_weight, f"clipped Tanh gradients/by_w | {T}") == ["y:0"]


def test_an_autoencoder_compares_its_output_with_its_input():
    assert predictions(
        placeholder("x", [None, 4]),
        variable("w", [4, 4]),
        f"code MatMul x w | {T}",
        f"decoded Sigmoid code | {T}",
        f"difference Sub decoded x | {T}",
        f"total L2Loss difference | {T}",
        f"gradients/by_w MatMul x difference | {T}; transpose_a=b: true",
        f"step AssignSub w gradients/by_w | {T}",
    ) == ["decoded:0"]


def test_what_a_traced_function_does_not_return_is_no_prediction():
    graph = loaded(
        'x Placeholder | dtype=type: DT_FLOAT; shape=shape { dim { size: 3 } }; _user_specified_name=s: "x"',
        f"cell/trial Tanh x | {T}",
        f"cell/kept Neg x | {T}",
        f"Identity Identity cell/kept | {T}",
    )
    summary = graphcore.summarize(graph)
    assert [(each.name, each.role) for each in summary.outputs] == [
        ("Identity:0", "prediction"),
        ("cell/trial:0", "other"),
    ]
    assert summary.cost.flops == graphcore.cost(graph).flops == 3


def test_a_loops_counter_ranks_below_its_other_results():
    def variable_of_loop(name, start, dtype):
        typed = f"T=type: {dtype}"
        return [
            f'{name}/Enter Enter {start} | {typed}; frame_name=s: "loop"',
            f"{name}/Merge Merge {name}/Enter {name}/Next | {typed}; N=i: 2",
            f"{name}/Switch Switch {name}/Merge go_on | {typed}",
            f"{name}/Next NextIteration {name}/Switch:1 | {typed}",
            f"{name}/Exit Exit {name}/Switch | {typed}",
        ]

    graph = loaded(
        placeholder("x", [None, 4]),
        "n Placeholder | dtype=type: DT_INT32",
        "test Less i/Merge i/Merge | T=type: DT_INT32",
        "go_on LoopCond test",
        *variable_of_loop("i", "n", "DT_INT32"),
        *variable_of_loop("h", "x", "DT_FLOAT"),
    )
    assert [each.name for each in graphcore.summarize(graph).outputs] == ["h/Exit:0", "i/Exit:0"]

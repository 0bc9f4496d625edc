import itertools

import pytest
from builders import T, const, loaded, names, placeholder, shape_of, sketch

import graphcore
from graphcore.errors import InvalidArgumentError

NUMBERS = itertools.count()
UNARY = """
    input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type_attr: "T" }
    attr { name: "T" type: "type" } attr { name: "times" type: "int" default_value { i: 2 } }
"""


def register(shape_fn, definition=UNARY):
    name = f"UserOp{next(NUMBERS)}"
    graphcore.register_op(f'name: "{name}" {definition}', shape_fn)
    return name


def repeat_rows(c):
    x = c.with_rank(c.input(0), 2)
    c.set_output(0, c.replace_dim(x, 0, c.multiply(c.dim(x, 0), c.get_attr("times"))))


def test_a_rule_gives_shapes_to_later_nodes():
    op = register(repeat_rows)
    graph = loaded(placeholder("x", [3, None]), f"a {op} x | {T}", f"b {op} a | {T}; times=i: 5")
    assert shape_of(graph, "b") == [30, None]


def test_the_same_rule_carries_named_sizes():
    graph = loaded(placeholder("x", [None, 4]), f"y {register(repeat_rows)} x | {T}")
    assert str(graphcore.infer_shapes(graph, {"x": ["n", 4]})["y:0"]) == "(2*n, 4)"


def test_without_a_rule_only_dtypes_are_known():
    tensor = loaded(placeholder("x", [3]), f"y {register(None)} x | {T}").get_tensor_by_name("y:0")
    assert (tensor.dtype.name, tensor.shape.rank) == ("float32", None)


@pytest.mark.parametrize("value", [[[1, 2]], [0.5], [b"a", b"\0"], True])
def test_a_rule_sees_values(value):
    seen = []
    op = register(lambda c: seen.append((c.node_name, c.input_tensor(0).tolist())))
    dtype = f"T=type: {graphcore.make_tensor_proto(value).dtype}"
    loaded(const("k", value), f"same Identity k | {dtype}", f"y {op} same | {dtype}")
    assert seen == [("y", value)]


def test_a_rule_sets_handle_data():
    def rule(c):
        c.set_output_handle_data(0, [(graphcore.dtypes.float32, c.create_shape([4]))])

    op = register(rule, 'output_arg { name: "handle" type: DT_RESOURCE }')
    assert shape_of(loaded(f"v {op}", "read ReadVariableOp v | dtype=type: DT_FLOAT"), "read") == [4]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (repeat_rows, "must have rank 2"),
        (lambda c: 1 / 0, "ZeroDivisionError"),
        (lambda c: c.input(0), "set_output"),
        (lambda c: graphcore.get_default_graph().import_graph_def(sketch("z NoOp")), "cannot be changed"),
    ],
)
def test_a_failing_rule_names_its_node_and_changes_nothing(rule, reason):
    model = sketch(placeholder("x", [3]), f"y {register(rule)} x | {T}")
    with loaded("old NoOp").as_default() as graph, pytest.raises(InvalidArgumentError) as refusal:
        graph.import_graph_def(model)
    assert refusal.match(rf"node 'y'.*\[3\].*{reason}")
    assert names(graph.get_operations()) == ["old"]


def test_a_kept_context_is_dead():
    kept = []
    loaded(placeholder("x"), f"y {register(lambda c: kept.extend([c, c.input(0)]))} x | {T}")
    with pytest.raises(RuntimeError, match="has returned"):
        kept[0].rank(kept[1])


@pytest.mark.parametrize(
    ("definition", "reason"),
    [
        ('name: "Relu"', "already registered"),
        ('name: "a b"', "an op's name"),
        ("nome: 1", "no OpDef"),
        ('name: "Bad" input_arg { name: "x" type_attr: "T" }', "no such attr"),
        ('name: "Bad" attr { name: "n" type: "int" default_value { s: "" } }', "'n'"),
        ('name: "Bad" attr { name: "n" type: "int" } attr { name: "n" type: "int" }', "distinct"),
    ],
)
def test_a_bad_definition_is_refused(definition, reason):
    with pytest.raises(ValueError, match=reason):
        graphcore.register_op(definition)

"""The scan gives one result, whether nodes repeat their attrs or not, and whether two threads share it."""

import pytest
from builders import T, loaded, placeholder, recorded, shape_of, sketch

import graphcore as tf

MANY = 40_000


@pytest.fixture(scope="module")
def chain():
    """Gives the bytes of a graph that is large enough for two threads. Each pair of nodes is out of order."""
    graph_def = sketch(placeholder("n0", [2, 3]))
    for number in range(1, MANY, 2):
        for at in (number + 1, number):
            node = graph_def.node.add(name=f"n{at}", op="Neg", input=[f"n{at - 1}:0", "^n0"])
            node.attr["T"].type = 1
            node.attr["_class"].list.s.append(b"loc:@n0")
    return graph_def.SerializeToString()


def test_two_threads_find_every_name_and_edge(chain):
    graph = tf.load(chain)
    ops = graph.get_operations()
    assert [op.name for op in ops] == [f"n{at}" for at in range(MANY + 1)]
    assert [graph.get_operation_by_name(op.name) for op in ops] == ops
    assert [op.inputs[0].op for op in ops[1:]] == ops[:-1]
    assert ops[-1].control_inputs == [ops[0]]
    assert ops[-1].outputs[0].shape == [2, 3]
    assert "absent" not in graph._module.graph


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        ("n7 NoOp", "same name"),
        ("a_long_name_with_a_fault_at_its_end! NoOp", "a name starts with"),
        (f"last Neg absent | {T}", "no node has that name"),
        (f"last Neg ^n1 n2 | {T}", "control inputs must come after"),
        (f'last Neg n1 | {T}; _class=list {{ s: "loc:@absent" }}', "colocated with 'absent'"),
        (f"{'n' * 70_000} NoOp", "70000 bytes long"),
    ],
    ids=["repeat", "name", "input", "control", "colocation", "length"],
)
def test_two_threads_find_a_fault_in_the_last_node(chain, last, reason):
    content = chain + sketch(last).SerializeToString()
    with pytest.raises(tf.errors.InvalidArgumentError, match=reason):
        tf.load(content)
    assert any(reason in finding.message for finding in tf.check(content))


def test_two_threads_find_damage(chain):
    with pytest.raises(ValueError, match="cut short"):
        tf.load(chain[:-3])


def test_nodes_with_the_same_attrs_keep_their_own():
    hinted = f"{T}; {recorded([5])}"
    graph = loaded(
        placeholder("x"), f"a Neg x | {hinted}", f"b Abs x | {hinted}", f"c Neg x | {T}", f"d Neg x | {T}"
    )
    assert shape_of(graph, "a:0") == shape_of(graph, "b:0") == [5]
    graph.get_operation_by_name("c")._annotate("_note", b"\x28\x01")
    assert [sorted(op.node_def.attr) for op in graph.get_operations()[3:]] == [["T", "_note"], ["T"]]


def test_the_same_attrs_are_checked_for_each_op_and_count_of_inputs():
    nodes = placeholder("x"), f"a Neg x | {T}"
    with pytest.raises(tf.errors.InvalidArgumentError, match="it has 2 inputs"):
        loaded(*nodes, f"b Neg x x | {T}")
    with pytest.raises(tf.errors.InvalidArgumentError, match="node 'b'"):
        loaded(*nodes, f"b Invert x | {T}")


def test_a_large_message_is_read_node_by_node(chain):
    graph_def = tf.GraphDef.FromString(chain)
    graph_def.library.function.add().signature.name = "unused"
    graph_def.node.add(name="copy", op="Identity", input=["n1"]).attr["T"].type = 1
    graph_def.node[1].input[0] = "copy"
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    assert graph.get_operation_by_name("n2").inputs[0].name == "copy:0"
    assert (list(graph.functions), graph.graph_def_versions.producer) == (["unused"], 1205)

    assert tf.graph_util.extract_sub_graph(graph_def, [f"n{MANY}"]) == graph_def
    part = tf.graph_util.extract_sub_graph(graph_def, ["n2"])
    assert [node.name for node in part.node] == ["n0", "n2", "n1", "copy"]
    lean = tf.graph_util.remove_training_nodes(graph_def)
    assert (lean.node[1].input, lean.node[2:]) == (["n1", "^n0"], graph_def.node[2:-1])

    graph_def.node.add(name="n5")
    with pytest.raises(ValueError, match="Two nodes are named 'n5'"):
        tf.graph_util.extract_sub_graph(graph_def, ["n2"])


@pytest.mark.parametrize("scope", ["", "an/ending/that/is/longer/than/sixteen/bytes/" * 2])
def test_inputs_find_their_own_node_among_names_that_end_alike(scope):
    sizes = range(1, 300)
    graph = loaded(
        *(placeholder(f"s{size:03}/{scope}x", [size]) for size in sizes),
        *(f"neg{size} Neg s{size:03}/{scope}x | {T}" for size in sizes),
    )
    assert [shape_of(graph, f"neg{size}") for size in sizes] == [[size] for size in sizes]


@pytest.mark.parametrize("length", [3, 7, 8, 15, 16, 17, 31, 32, 33, 47, 48, 64, 65, 100])
def test_names_that_differ_in_one_byte_are_different(length):
    names = ["a" * at + "b" + "a" * (length - at - 1) for at in range(length)]
    graph = loaded(
        *(placeholder(name) for name in names), *(f"x{at} Neg {name} | {T}" for at, name in enumerate(names))
    )
    assert [graph[f"x{at}"].inputs[0].op.name for at in range(length)] == names
    assert "a" * length not in graph


def test_an_import_that_changes_shared_attrs_leaves_those_of_other_nodes():
    attrs = f'{recorded([5])}; _class=list {{ s: "loc:@x" }}; {T}'
    graph_def = sketch(placeholder("x"), f"a Neg x | {attrs}", f"b Neg x | {attrs}")
    graph = tf.load(graph_def.SerializeToString())
    graph.import_graph_def(graph_def, tf.ImportGraphDefOptions(prefix="copy"))
    for scope in ("", "copy/"):
        for op in (graph[f"{scope}a"], graph[f"{scope}b"]):
            assert op.colocation_groups() == [f"loc:@{scope}x".encode()]
            assert (sorted(op.attrs), op.outputs[0].shape) == (["T", "_class"], [5])

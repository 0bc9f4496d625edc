import pytest
from builders import T, const, loaded, names, placeholder, shape_of, sketch
from google.protobuf import text_format

import graphcore
from graphcore import transforms

FLOAT = "type: DT_FLOAT"


def function(name, *nodes, returns, inputs=("a",), signature="", rest=""):
    """The text of a library with one function of floats. `returns` has the source of each result."""
    args = [f'input_arg {{ name: "{arg}" {FLOAT} }}' for arg in inputs]
    args += [f'output_arg {{ name: "r{i}" {FLOAT} }}' for i in range(len(returns))]
    rest += "".join(f'ret {{ key: "r{i}" value: "{source}" }}' for i, source in enumerate(returns))
    return f'function {{ signature {{ name: "{name}" {" ".join(args)} {signature} }} {body(*nodes)} {rest} }}'


def body(*nodes):
    return "".join(f"node_def {{ {text_format.MessageToString(node)} }}" for node in sketch(*nodes).node)


def with_functions(nodes, *functions):
    return loaded(placeholder("x", [2]), *nodes, extra=f"library {{ {' '.join(functions)} }}")


def inlined(nodes, *functions):
    return transforms.inline_functions(with_functions(nodes, *functions))


def inputs_of(graph, name):
    return list(graph.get_operation_by_name(name).node_def.input)


def partitioned(head, callee):
    name, *inputs = head.split()
    types = f"Tin=list {{ {FLOAT} }}; Tout=list {{ {FLOAT} }}"
    return f'{name} StatefulPartitionedCall {" ".join(inputs)} | {types}; f=func {{ name: "{callee}" }}'


NEGATE = function("Negate", f"n Neg a | {T}", returns=["n:y:0"])
CHECK = f'check CheckNumerics a | {T}; message=s: ""'
CHECKED = function(
    "Checked",
    CHECK,
    const("one", 1.0),
    returns=["one:output:0"],
    signature='is_stateful: true control_output: "done"',
    rest='control_ret { key: "done" value: "check" }',
)


def test_nested_calls_become_plain_nodes():
    outer = function("Outer", partitioned("inner a", "Negate"), returns=["inner:output:0", "a"])
    original = with_functions(["call Outer x @/cpu:0", f"y Add call call:1 | {T}"], outer, NEGATE)
    before = original.as_graph_def()
    graph = transforms.inline_functions(original)
    assert {op.name: (op.type, inputs_of(graph, op.name)) for op in graph.get_operations()} == {
        "x": ("Placeholder", []),
        "call/inner/n": ("Neg", ["x"]),
        "call/inner": ("Identity", ["call/inner/n"]),
        "call": ("IdentityN", ["call/inner", "x"]),
        "y": ("Add", ["call", "call:1"]),
    }
    assert graph.get_operation_by_name("call/inner/n").device == "/cpu:0"
    assert shape_of(graph, "y") == [2]
    assert not graph.as_graph_def().library.function
    assert original.as_graph_def() == before


def test_a_name_that_is_taken_stays_with_its_node():
    graph = inlined([f"call/n Abs x | {T}", "call Negate x"], NEGATE)
    assert graph.get_operation_by_name("call/n").type == "Abs"
    assert inputs_of(graph, "call") == ["call/n_1"]


def test_attrs_and_lists_are_settled_for_each_call():
    listed = 'number_attr: "N" type_attr: "T"'
    summed = f"""function {{
        signature {{ name: "Summed" input_arg {{ name: "items" {listed} }}
            output_arg {{ name: "all" {listed} }}
            attr {{ name: "N" type: "int" }} attr {{ name: "T" type: "type" default_value {{ {FLOAT} }} }} }}
        {body('p Pack items | N=placeholder: "N"; T=placeholder: "T"')}
        {body('u Unpack p:output | num=placeholder: "N"; T=placeholder: "T"')}
        ret {{ key: "all" value: "u:output" }} }}"""
    calls = [const("i", 1), "a Summed x x | N=i: 2", "b Summed i i i | N=i: 3; T=type: DT_INT32"]
    graph = inlined(calls, summed)
    assert inputs_of(graph, "a/p") == ["x", "x"]
    assert inputs_of(graph, "b") == ["b/u", "b/u:1", "b/u:2"]
    assert graph.get_tensor_by_name("b/p:0").dtype == graphcore.dtypes.int32


def test_a_function_can_be_passed_on_as_an_attr():
    through = partitioned("c a", "X").replace('func { name: "X" }', 'placeholder: "g"')
    apply = function("Apply", through, returns=["c:output:0"], signature='attr { name: "g" type: "func" }')
    graph = inlined(['call Apply x | g=func { name: "Negate" }'], apply, NEGATE)
    assert graph.get_operation_by_name("call/c/n").type == "Neg"


def test_side_effects_keep_their_order():
    graph = inlined([partitioned("first x", "Checked"), partitioned("second x ^first", "Checked")], CHECKED)
    assert inputs_of(graph, "first") == ["first/one", "^first/check"]
    assert inputs_of(graph, "second/inputs_ready") == ["^first"]
    assert inputs_of(graph, "second/check") == ["x", "^second/inputs_ready"]


def test_only_a_function_used_as_an_op_runs_effects_that_it_does_not_return():
    loose = function("Loose", CHECK, returns=["a"], signature="is_stateful: true")
    graph = inlined(["as_op Loose x", partitioned("called x", "Loose")], loose)
    assert (inputs_of(graph, "as_op"), inputs_of(graph, "called")) == (["x", "^as_op/check"], ["x"])


def test_a_call_in_a_branch_stays_in_that_branch():
    nodes = [placeholder("p", [], "DT_BOOL"), f"s Switch x p | {T}", "call Checked s:1"]
    graph = inlined(nodes, CHECKED)
    assert inputs_of(graph, "call/input_0") == ["s:1"]
    assert inputs_of(graph, "call/inputs_ready") == ["^call/input_0"]
    assert inputs_of(graph, "call/one") == ["^call/inputs_ready"]


def test_frames_and_colocation_are_those_of_each_call():
    enter = f'in Enter a | {T}; frame_name=s: "f"'
    leave = f'out Exit in:output:0 | {T}; _class=list {{ s: "loc:@in" s: "loc:@a" }}'
    graph = inlined(["one F x", "two F x"], function("F", enter, leave, returns=["out:output:0"]))
    assert graph.get_operation_by_name("two/in").get_attr("frame_name") == b"two/f"
    assert graph.get_operation_by_name("two/out").get_attr("_class") == [b"loc:@two/in"]


def test_calls_in_branches_are_inlined_there():
    branch = function("Branch", "c Negate a", returns=["c:r0:0"])
    types = f"Tcond=type: DT_FLOAT; Tin=list {{ {FLOAT} }}; Tout=list {{ {FLOAT} }}"
    node = f'y If x x | {types}; then_branch=func {{ name: "Branch" }}; else_branch=func {{ name: "Branch" }}'
    (kept,) = inlined([node], branch, NEGATE).as_graph_def().library.function
    assert {node.op: list(node.input) for node in kept.node_def} == {"Neg": ["a"], "Identity": ["c/n:y:0"]}


def test_recursion_is_refused():
    ping = function("Ping", "c Pong a", returns=["c:r0:0"])
    pong = function("Pong", partitioned("c a", "Ping"), returns=["c:output:0"])
    with pytest.raises(ValueError, match="'Ping' is recursive"):
        inlined(["call Ping x"], ping, pong)


def tower(height, *calls):
    """Each function calls the one below it, once for each of `calls`."""
    graph_def = with_functions(["call Negate x"], NEGATE).as_graph_def()
    library = f"library {{ {function('F', *calls, returns=['last:r0:0'])} }}"
    (level,) = sketch(extra=library).library.function
    for index in range(height):
        level.signature.name = f"F{index}"
        for node in level.node_def:
            node.op = graph_def.node[1].op
        graph_def.library.function.append(level)
        graph_def.node[1].op = level.signature.name
    return graphcore.load(graph_def.SerializeToString())


def test_a_long_chain_of_calls_keeps_short_names():
    graph = transforms.inline_functions(tower(20_000, "last F a"))
    assert len(graph.get_operations()) == 20_003
    assert max(map(len, names(graph.get_operations()))) < 300
    assert shape_of(graph, "call") == [2]


def test_calls_that_double_sixty_times_are_refused():
    with pytest.raises(ValueError, match="would pass the limit"):
        transforms.inline_functions(tower(60, "first F a", "last F first:r0:0"))


def test_an_unknown_op_in_a_function_is_named():
    with pytest.raises(ValueError, match="'Mystery' has no definition"):
        inlined(["call F x"], function("F", "m Mystery a", returns=["m:out:0"]))


def test_recursion_through_a_branch_stays_in_that_branch():
    types = f"Tcond=type: DT_FLOAT; Tin=list {{ {FLOAT} }}; Tout=list {{ {FLOAT} }}"
    branches = 'then_branch=func { name: "Again" }; else_branch=func { name: "Negate" }'
    choice = f"y If a a | {types}; {branches}"
    again = function("Again", "c Loop a", returns=["c:r0:0"])
    graph = inlined(["call Loop x"], function("Loop", choice, returns=["y:output:0"]), again, NEGATE)
    assert graph.get_operation_by_name("call/y").type == "If"
    assert graph._function_names() == ["Again", "Negate"]


def test_a_call_that_declares_other_results_than_its_function_is_refused():
    empty = function("f", returns=[], inputs=())
    caller = f'y PartitionedCall | Tin=list {{ }}; Tout=list {{ {FLOAT} }}; f=func {{ name: "f" }}'
    with pytest.raises(ValueError, match="'y' declares other results than function 'f'"):
        transforms.inline_functions(loaded(caller, extra=f"library {{ {empty} }}"))

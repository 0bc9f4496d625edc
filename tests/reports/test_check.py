import pytest
from builders import T, placeholder, recorded, sketch
from command_line import EXAMPLES, classifier_in, run
from symbolic_builders import func, types
from symbolic_builders import function as typed_function

import graphcore


def faults(*nodes, **options):
    return graphcore.check(sketch(*nodes, **options).SerializeToString())


def function(name, *ops):
    nodes = "".join(f'node_def {{ name: "n{index}" op: "{op}" }}' for index, op in enumerate(ops))
    return f'function {{ signature {{ name: "{name}" }} {nodes} }}'


@pytest.mark.parametrize("file", ["encoder.pb", "lstm_tagger.pb", "classifier"])
def test_a_sound_model_has_no_faults(file):
    assert graphcore.check(EXAMPLES / file) == []


def test_every_fault_is_found_once_and_causes_no_other():
    found = faults(
        placeholder("x", [2, 3]),
        placeholder("ints", dtype="DT_INT32"),
        f"_hidden Neg x | {T}",
        f"x2 Neg x | {T}",
        f"x2 Abs x | {T}",
        f"orphan Add gone lost | {T}",
        "custom Rellu x @/gpu:first",
        "bare Neg x",
        f"typed Neg ints | {T}",
        f"product MatMul x x | {T}",
        f"stale Neg x | {T}; {recorded([9])}",
        f"port Neg x:1 | {T}",
        f"near Neg x | {T}; _class=list {{ s: 'loc:@far' }}",
        f"odd Neg x | {T}; _class=i: 1",
        f"old BatchCholesky x | {T}",
        f"hen Neg egg | {T}",
        f"egg Neg hen | {T}",
        f"sum AddN orphan custom bare typed product stale port near old egg | {T}; N=i: 10",
    )
    assert sorted((fault.kind, fault.node) for fault in found) == [
        ("attr", "bare"),
        ("colocation", "near"),
        ("colocation", "odd"),
        ("cycle", "egg"),
        ("device", "custom"),
        ("dtype", "typed"),
        ("input", "orphan"),
        ("input", "orphan"),
        ("input", "port"),
        ("name", "_hidden"),
        ("name", "x2"),
        ("op", "custom"),
        ("recorded shape", "stale"),
        ("removed op", "old"),
        ("shape", "product"),
    ]
    assert all(fault.advice and fault.op for fault in found)


def test_typos_get_a_suggestion_and_other_names_do_not():
    typo, other, op = faults(placeholder("features"), f"y Add feature weights | {T}", "z Rellu y")
    assert typo.advice.endswith("Did you mean 'features'?") and "Did you" not in other.advice
    assert op.advice.endswith("Did you mean 'Relu'?")


def test_unknown_ops_count_only_in_functions_that_are_called():
    library = f"library {{ {function('f', 'One', 'g')} {function('g', 'Two')} {function('idle', 'Three')} }}"
    assert [fault[:4] for fault in faults("call f", extra=library)] == [
        ("op", "n0", "One", "f"),
        ("op", "n0", "Two", "g"),
    ]


def test_a_bad_function_does_not_hide_the_later_ones():
    gradient = 'gradient { function_name: "f" gradient_func: "absent" }'
    found = faults(
        "call f", extra=f"library {{ {function('Add')} {function('f')} {function('g')} {gradient} }}"
    )
    assert [(fault.kind, fault.node) for fault in found] == [("function", None)] * 2
    assert "'Add'" in found[0].message and "'absent'" in found[1].message


@pytest.mark.parametrize(
    ("signature", "node", "reason"),
    [
        ('input_arg { name: "a" type_attr: "T" } attr { name: "T" type: "type" }', "", "no fixed dtype"),
        ("", 'attr { key: "_note" value { } }', "has no value"),
        ("", 'input: ["^m", "m:output:0"]', "control inputs must come after"),
    ],
)
def test_what_tensorflow_refuses_in_a_function(signature, node, reason):
    body = f'node_def {{ name: "m" op: "NoOp" }} node_def {{ name: "n" op: "NoOp" {node} }}'
    library = f'library {{ function {{ signature {{ name: "f" {signature} }} {body} }} }}'
    (fault,) = faults("call f" if node else placeholder("x"), extra=library)
    assert fault.kind == "function" and reason in fault.message


def test_names_must_differ_even_in_a_function_that_nothing_calls():
    library = f"library {{ {function('f', 'NoOp', 'Neg').replace('n1', 'n0')} }}"
    assert [fault[:4] for fault in faults(placeholder("x"), extra=library)] == [("name", "n0", "Neg", "f")]


def test_recorded_shapes_without_a_value_are_too_few():
    assert [fault.kind for fault in faults(f"{placeholder('x')}; _output_shapes=")] == ["recorded shape"]


def test_a_colocated_node_may_name_any_device():
    assert faults(placeholder("x"), f"y Neg x @junk | {T}; _class=list {{ s: 'loc:@x' }}") == []


def test_versions():
    assert [fault.kind for fault in faults(placeholder("x"), producer=-1)] == ["version"]


def test_a_file_that_is_cut_short_is_an_error():
    with pytest.raises(ValueError, match="cut short"):
        graphcore.check((EXAMPLES / "encoder.pb").read_bytes()[:5000])


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("variables.index", lambda path: path.unlink(), "variables are missing"),
        ("variables.index", lambda path: path.write_bytes(b"short"), "index .* is damaged"),
        ("variables.data-00000-of-00001", lambda path: path.unlink(), "shard .* is missing"),
        ("variables.data-00000-of-00001", lambda path: path.write_bytes(path.read_bytes()[::-1]), "damaged"),
    ],
)
def test_a_spoiled_checkpoint_gives_a_warning(tmp_path, name, spoil, cause):
    model = classifier_in(tmp_path)
    spoil(model / "variables" / name)
    with pytest.warns(UserWarning, match=cause):
        assert graphcore.check(model) == []


def test_only_a_missing_asset_gives_a_warning(tmp_path):
    from graphcore.messages import SavedModel

    model = classifier_in(tmp_path)
    assert not run("check", model).stderr
    saved = SavedModel.FromString((model / "saved_model.pb").read_bytes())
    saved.meta_graphs[0].asset_file_def.add(filename="vocab.txt")
    (model / "saved_model.pb").write_bytes(saved.SerializeToString())
    assert "vocab.txt is missing" in run("check", model).stderr


def branching(*nodes, arguments="x:FLOAT", name="then"):
    floats = types("FLOAT")
    attrs = f"Tcond=type: DT_BOOL; Tin={floats}; Tout={floats}; "
    attrs += f"then_branch={func(name)}; else_branch={func('other')}"
    bodies = (
        typed_function("then", arguments, "x:FLOAT", *nodes),
        typed_function("other", "x:FLOAT", "x:FLOAT"),
    )
    inputs = placeholder("x", [2, 3]), placeholder("flag", [], "DT_BOOL")
    return sketch(
        *inputs, f"y If flag x | {attrs}", extra=f"library {{ {' '.join(bodies)} }}"
    ).SerializeToString()


@pytest.mark.parametrize(
    ("content", "place", "reason"),
    [
        (branching("n Rellu x"), ("op", "n", "Rellu", "then"), "neither registered"),
        (branching("n Neg x | T=type: DT_DOUBLE"), ("function", "n", "Neg", "then"), "must be float64"),
        (branching(f"n Neg gone | {T}"), ("function", "n", "Neg", "then"), "does not exist"),
        (branching(f"n MatMul x x | {T}"), ("shape", "n", "MatMul", "then"), "inner sizes"),
        (branching(f"n Neg x @/gpu:first | {T}"), ("device", "n", "Neg", "then"), "first"),
        (branching(name="gone"), ("function", "y", "If", None), "'gone' is not in the graph's library"),
        (branching(arguments="x:FLOAT z:INT32"), ("function", "y", "If", None), "takes (float32, int32)"),
    ],
    ids=range(7),
)
def test_a_fault_in_a_branch_stops_a_run_but_no_import(content, place, reason):
    (fault,) = graphcore.check(content)
    assert fault[:4] == place and reason in fault.message
    assert graphcore.check(content, import_only=True) == graphcore.check(branching()) == []


def test_each_node_gets_the_fault_of_its_own_device():
    graph_def = sketch("a NoOp @one", "b NoOp @/cpu:0", "c NoOp @two", "d NoOp @one")
    faults = graphcore.check(graph_def.SerializeToString())
    assert [(each.node, "'one'" in each.message) for each in faults] == [
        ("a", True),
        ("c", False),
        ("d", True),
    ]


@pytest.mark.parametrize("count", [3, 200])
def test_a_graph_that_cannot_be_read_to_its_end_has_only_that_fault(count):
    chain = [f"n{i + 1} Neg n{i} | {T}; _class=list {{ s: 'loc:@n{i}' }}" for i in range(count)]
    found = faults(f"n0 Neg x | {T}", *chain, f"{'n' * 70_000} NoOp", placeholder("x"))
    assert [fault.message for fault in found] == ["a name is 70000 bytes long; the limit is 65535"]

import pytest
from builders import T, const, loaded, names, placeholder, recorded, shape_of, sketch
from functions import FLOAT, define

import graphcore
from graphcore import ImportGraphDefOptions as Options
from graphcore.errors import InvalidArgumentError, NotFoundError, UnimplementedError

X = placeholder("x", [None, 4])
MODEL = sketch(X, f"y Relu x | {T}", "init NoOp", f"z Neg y ^init | {T}")
LOOP = (
    f'enter Enter x | {T}; frame_name=s: "loop"',
    f"merge Merge enter next | {T}; N=i: 2",
    f"more Less merge merge | {T}",
    "cond LoopCond more",
    f"switch Switch merge cond | {T}",
    f"next NextIteration switch:1 | {T}",
    f"exit Exit switch | {T}",
)


def library(op="Relu", name="f"):
    return f"""library {{ function {{
        signature {{
            name: "{name}" input_arg {{ name: "a" type: DT_FLOAT }} output_arg {{ name: "b" type: DT_FLOAT }}
        }}
        node_def {{ name: "n" op: "{op}" input: "a" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
        ret {{ key: "b" value: "n:{"activations" if op == "Relu" else "b"}:0" }}
    }} }}"""


@pytest.fixture
def graph():
    return loaded(placeholder("feed", [8, 4]), "ready NoOp")


def op(graph, name):
    return graph.get_operation_by_name(name)


def test_prefix_input_map_and_results(graph):
    options = Options(
        prefix="p",
        input_map={"x:0": "feed:0", "^init": "^ready", "typo:0": "feed:0"},
        return_tensors=["z:0", "x:0", "^y"],
        return_nodes=["init"],
    )
    results = graph.import_graph_def(MODEL, options)
    assert names(results.return_tensors) == ["p/z:0", "feed:0", "p/y"]
    assert results.return_nodes == [op(graph, "p/init")]
    assert results.missing_unused_input_map_keys == ["typo:0"]
    assert names(op(graph, "p/z").control_inputs) == ["ready"]
    assert shape_of(graph, "p/z") == [8, 4]


@pytest.mark.parametrize(
    "form", [lambda m: m, lambda m: m.SerializeToString(), lambda m: graphcore.load(m.SerializeToString())]
)
def test_a_message_its_bytes_and_a_graph_import_alike(graph, form):
    graph.import_graph_def(form(MODEL))
    assert names(graph.get_operations()) == ["feed", "ready", "x", "y", "init", "z"]


def test_nodes_come_after_their_inputs():
    assert names(loaded(f"c Neg b | {T}", f"b Neg x | {T}", X).get_operations()) == ["x", "b", "c"]


def test_unique_names_and_prefixes():
    graph = loaded(X, "x_1 NoOp")
    graph.import_graph_def(sketch(X, f"y Relu x | {T}"), Options(uniquify_names=True))
    assert names(op(graph, "y").inputs) == ["x_2:0"]
    for _ in range(2):
        graph.import_graph_def(sketch("a NoOp"), Options(prefix="x", uniquify_prefix=True))
    assert names(graph.get_operations()[-2:]) == ["x_3/a", "x_4/a"]


def test_control_dependencies_go_to_nodes_without_imported_inputs(graph):
    graph.import_graph_def(MODEL, Options(control_dependencies=["ready"]))
    waiting = [each.name for each in graph.get_operations() if op(graph, "ready") in each.control_inputs]
    assert waiting == ["x", "init"]


def test_skip_mapped_nodes_keeps_nodes_without_outputs(graph):
    graph.import_graph_def(MODEL, Options(input_map={"x:0": "feed:0"}, skip_mapped_nodes=True))
    assert names(graph.get_operations()[2:]) == ["y", "init", "z"]


def test_default_device_fills_only_empty_ones(graph):
    graph.import_graph_def(sketch("a NoOp", "b NoOp @/gpu:1"), Options(default_device="/cpu:0"))
    assert [op(graph, name).device for name in "ab"] == ["/cpu:0", "/gpu:1"]


def test_colocation_follows_the_prefix(graph):
    model = sketch("a NoOp", 'b NoOp | _class=list { s: "loc:@a" }')
    graph.import_graph_def(model, Options(prefix="p"))
    assert op(graph, "p/b").colocation_groups() == [b"loc:@p/a"]


def test_checks_can_be_turned_off(graph):
    model = sketch(placeholder("s", []), f'm MatMul s s | {T}; _class=list {{ s: "loc:@gone" }}')
    graph.import_graph_def(model, Options(validate_shape=False, validate_colocation_constraints=False))
    assert shape_of(graph, "m") is None


def test_a_second_copy_of_a_loop_has_its_own_back_edge_and_frame():
    graph = loaded(X, *LOOP)
    graph.import_graph_def(sketch(X, *LOOP), Options(uniquify_names=True))
    assert names(op(graph, "merge_1").inputs) == ["enter_1:0", "next_1:0"]
    assert [op(graph, name).get_attr("frame_name") for name in ("enter", "enter_1")] == [b"loop", b"loop_1"]


def test_a_back_edge_can_be_mapped(graph):
    graph.import_graph_def(sketch(X, *LOOP), Options(input_map={"next:0": "feed:0"}))
    assert names(op(graph, "merge").inputs) == ["enter:0", "feed:0"]


def test_merged_models_do_not_share_a_variable():
    variable = 'w VarHandleOp | dtype=type: DT_FLOAT; shape=shape {}; shared_name=s: "w"'
    graph = loaded(variable)
    graph.import_graph_def(sketch(variable), Options(prefix="p"))
    assert op(graph, "p/w").get_attr("shared_name") == b"w_1"


def test_shapes_flow_through_calls():
    types = "Tin=list { type: DT_FLOAT }; Tout=list { type: DT_FLOAT }"
    graph = loaded(X, "a f x", f'b PartitionedCall a | {types}; f=func {{ name: "f" }}', extra=library())
    assert shape_of(graph, "b") == [None, 4]


def test_a_recursive_function_has_unknown_shapes():
    assert shape_of(loaded(X, "a f x", extra=library(op="f")), "a") is None


def test_a_function_may_be_repeated_but_not_redefined():
    graph = loaded("a NoOp", extra=library())
    graph.import_graph_def(sketch(extra=library()))
    with pytest.raises(InvalidArgumentError, match="'f'"):
        graph.import_graph_def(sketch(extra=library(op="f")))
    assert len(graph.as_graph_def().library.function) == 1


def test_the_producer_is_the_least_of_all_imports(graph):
    graph.import_graph_def(sketch(producer=30))
    graph.import_graph_def(sketch(producer=40))
    assert graph.graph_def_versions.producer == 30


def test_recorded_shapes_narrow_unless_a_mapped_input_is_wider():
    model = sketch(placeholder("x", [1, 4]), f"y Relu x | {T}; {recorded([1, 4])}")
    graph = loaded(placeholder("wide", [None, 4]), f"hinted Relu wide | {T}; {recorded([2, 4])}")
    graph.import_graph_def(model, Options(input_map={"x:0": "wide:0"}))
    assert [shape_of(graph, name) for name in ("hinted", "y")] == [[2, 4], [None, 4]]


@pytest.mark.parametrize(
    ("nodes", "options", "error", "reason"),
    [
        (["feed NoOp"], {}, InvalidArgumentError, "already has"),
        (["a NoOp", "a NoOp"], {}, InvalidArgumentError, "same name"),
        (["_a NoOp"], {}, InvalidArgumentError, "a name starts"),
        (["a NoOp ^gone"], {}, InvalidArgumentError, "'gone'"),
        (["a NoOp ^b", "b NoOp ^a"], {}, InvalidArgumentError, "cycle"),
        (["a Mystery"], {}, NotFoundError, "'Mystery'"),
        ([X, f"a BatchCholesky x | {T}"], {}, UnimplementedError, "removed"),
        ([X, "a Relu x"], {}, InvalidArgumentError, "'T' is missing"),
        ([X, f"a Relu x x | {T}"], {}, InvalidArgumentError, "2 inputs"),
        ([X, f"a Relu x:1 | {T}"], {}, InvalidArgumentError, "output 1"),
        ([const("k", 1), f"a Relu k | {T}"], {}, InvalidArgumentError, "float32.*int32"),
        ([placeholder("s", [2, 3]), f"a MatMul s s | {T}"], {}, InvalidArgumentError, r"'a'.*\[2,3\]"),
        ([X, f"a Relu x | {T}; {recorded([1, 5])}"], {}, InvalidArgumentError, r"\[1,5\]"),
        (['a NoOp | _class=list { s: "loc:@feed" }'], {}, InvalidArgumentError, "colocated"),
        ([X], {"prefix": "a b"}, InvalidArgumentError, "prefix"),
        ([X], {"input_map": {"x:0": "gone:0"}}, InvalidArgumentError, "'gone:0'"),
        ([X], {"input_map": {"x:0": "^ready"}}, InvalidArgumentError, "control"),
        ([X], {"control_dependencies": ["gone"]}, InvalidArgumentError, "'gone'"),
        ([X], {"return_tensors": ["x:1"]}, InvalidArgumentError, "no output 1"),
        ([X], {"return_nodes": ["x"], "skip_mapped_nodes": True}, InvalidArgumentError, "return_nodes"),
        ([X], {"return_nodes": "x"}, TypeError, "list of names"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(graph, nodes, options, error, reason):
    before = graph.as_graph_def(add_shapes=True)
    with pytest.raises(error, match=reason):
        graph.import_graph_def(
            sketch("first NoOp", *nodes, extra=library(), producer=900), Options(**options)
        )
    assert graph.as_graph_def(add_shapes=True) == before
    graph.import_graph_def(sketch("first NoOp"))


def test_copy_graph_replaces_mapped_nodes(graph):
    source = graphcore.load(MODEL.SerializeToString())
    copies = graphcore.copy_graph(
        source,
        graph,
        prefix="body",
        input_map={source.get_tensor_by_name("x:0"): graph.get_tensor_by_name("feed:0")},
        control_dependencies=[op(graph, "ready")],
        return_tensors=[source.get_tensor_by_name("z:0")],
    )
    assert names(graph.get_operations()[2:]) == ["body/y", "body/init", "body/z"]
    assert copies == [graph.get_tensor_by_name("body/z:0")]
    assert copies[0].shape == [8, 4]
    assert names(op(graph, "body/y").control_inputs) == ["ready"]


def test_a_graph_can_be_copied_into_itself_with_its_unknown_ops():
    graph = loaded("a Mystery", f"b Neg a:1 | {T}")
    graphcore.copy_graph(graph, graph, prefix="again")
    assert names(op(graph, "again/b").inputs) == ["again/a:1"]


def test_copy_graph_refuses_a_tensor_of_the_wrong_graph(graph):
    feed = graph.get_tensor_by_name("feed:0")
    with pytest.raises(InvalidArgumentError, match="another graph"):
        graphcore.copy_graph(loaded(placeholder("feed")), graph, "p", input_map={feed: feed})


@pytest.mark.parametrize("prefix", ["", "copy"])
def test_colocation_follows_the_replacement_of_a_skipped_node(prefix):
    graph = loaded(X, placeholder("other", [None, 4]), "ready NoOp")
    source = sketch(X, "init NoOp", f'y Neg x | {T}; _class=list {{ s: "loc:@x" s: "loc:@init" }}')
    input_map = {"x:0": "other:0", "^init": "^ready"}
    graph.import_graph_def(
        source, Options(prefix=prefix, input_map=input_map, skip_mapped_nodes=True, uniquify_names=True)
    )
    assert graph.get_operations()[-1].colocation_groups() == [b"loc:@other", b"loc:@ready"]


@pytest.mark.parametrize(("prefix", "name"), [("copy", "copy/y"), ("", "y_1")])
def test_a_refusal_names_the_node_as_the_graph_would(prefix, name):
    graph = loaded(X, "y NoOp")
    with pytest.raises(InvalidArgumentError, match=f"node '{name}'"):
        graph.import_graph_def(
            sketch(X, f"y MatMul x x | {T}; transpose_b=i: 1"),
            Options(prefix=prefix, uniquify_names=True),
        )


@pytest.mark.parametrize("link", ["attr", "table"])
def test_copy_graph_renames_a_function_along_with_the_one_that_it_is_paired_with(link):
    def model(op):
        graph_def = sketch(placeholder("x", [2]), "y same x")
        define(
            graph_def,
            "other",
            [{"name": "n", "op": op, "input": ["x"], "attr": {"T": {"type": FLOAT}}}],
            "n:y:0",
        )
        same = define(graph_def, "same", [], "x")
        if link == "attr":
            same.attr["backward_function_name"].s = b"other"
        else:
            graph_def.library.gradient.add(function_name="same", gradient_func="other")
        return graphcore.load(graph_def.SerializeToString())

    graph = model("Neg")
    graphcore.copy_graph(model("Abs"), graph, "b")
    assert (graph["y"].type, graph["b/y"].type) == ("same", "same_1")
    library = graph.as_graph_def().library
    paired = {one.signature.name: one.attr["backward_function_name"].s.decode() for one in library.function}
    paired |= {pair.function_name: pair.gradient_func for pair in library.gradient}
    assert (paired["same"], paired["same_1"]) == ("other", "other_1")

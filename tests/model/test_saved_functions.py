import pickle

import pytest
from command_line import classifier_in, refusal, report, run

import graphcore
from graphcore.messages import SavedModel


def rewrite(folder, change):
    model = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    change(model.meta_graphs[0])
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())


def child(saved, parent, name):
    return next(each.node_id for each in saved.nodes[parent].children if each.local_name == name)


def concrete_of(meta_graph):
    saved = meta_graph.object_graph_def
    name = saved.nodes[child(saved, 0, "__call__")].bare_concrete_function.concrete_function_name
    return saved.concrete_functions[name]


@pytest.fixture
def unsigned(tmp_path):
    """The example's signature becomes its `__call__`."""

    def change(meta_graph):
        saved = meta_graph.object_graph_def
        function = child(saved, child(saved, 0, "signatures"), "serving_default")
        saved.nodes[0].children.add(local_name="__call__", node_id=function)
        for name in [name for name in meta_graph.signature_def if not name.startswith("__")]:
            del meta_graph.signature_def[name]

    rewrite(folder := classifier_in(tmp_path), change)
    return folder


def test_the_function_is_listed_in_place_of_outputs(unsigned):
    summary = report("summary", unsigned)
    (function,) = summary["saved_functions"]
    assert (function["name"], list(function["outputs"]), summary["outputs"]) == (
        "__call__",
        ["label", "scores"],
        [],
    )
    assert function["inputs"] == {"features": {"dtype": "float32", "shape": [None, 3]}}
    assert report("summary", unsigned, "--function", "__call__")["saved_functions"] == []


def test_it_freezes_with_its_weights(unsigned, tmp_path):
    graph = pickle.loads(pickle.dumps(graphcore.load(unsigned, function="__call__")))
    assert graph.variables["kernel"].value[0].tolist() == [1, -1]
    assert not any("save" in name for name in graph.functions)
    assert "--function __call__" in refusal("freeze", unsigned, "-o", tmp_path / "out.pb")
    run("freeze", unsigned, "--function", "__call__", "-o", tmp_path / "out.pb")
    frozen = graphcore.load(tmp_path / "out.pb")
    assert graphcore.read_constant(frozen.get_operation_by_name("kernel"))[0].tolist() == [1, -1]
    assert frozen.get_tensor_by_name("scores:0").shape.as_list() == [None, 2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda meta: concrete_of(meta).bound_inputs.pop(), "do not match its definition"),
        (lambda meta: concrete_of(meta).bound_inputs.__setitem__(0, 999), "object graph is damaged"),
        (lambda meta: concrete_of(meta).bound_inputs.__setitem__(0, 0), "cannot make again"),
        (lambda meta: concrete_of(meta).ClearField("output_signature"), "returns no tensor"),
        (lambda meta: meta.graph_def.ClearField("library"), "lacks the definition"),
        (lambda meta: meta.ClearField("object_graph_def"), "has no saved functions"),
    ],
)
def test_an_object_graph_that_does_not_fit(unsigned, change, cause):
    rewrite(unsigned, change)
    with pytest.raises(ValueError, match=rf"saved_model\.pb.*{cause}"):
        graphcore.load(unsigned, function="__call__")


def test_an_asset_s_name_never_leads_out_of_the_folder(unsigned, tmp_path):
    (tmp_path / "page.html").write_text("<html>")
    (unsigned / "assets").mkdir(exist_ok=True)
    rewrite(unsigned, lambda meta: meta.asset_file_def.add(filename="../../page.html"))
    assert "lies outside" in run("check", unsigned).stderr


def add_resources(meta_graph, count, creator):
    """The function captures the first of them, and each captures the next."""
    saved, first = meta_graph.object_graph_def, len(meta_graph.object_graph_def.nodes)
    concrete_of(meta_graph).bound_inputs[0] = first
    for index in range(count):
        resource, name = first + 2 * index, f"make{index}"
        saved.nodes.add(resource={}).children.add(local_name="_create_resource", node_id=resource + 1)
        saved.nodes.add(bare_concrete_function={"concrete_function_name": name})
        saved.concrete_functions[name].bound_inputs.extend([resource + 2] * (index + 1 < count))
        add_creator(meta_graph, name, creator)


def add_creator(meta_graph, name, callee):
    """Its result is made of two calls."""
    signature = {"name": name, "output_arg": [{"name": "out"}]}
    function = meta_graph.graph_def.library.function.add(signature=signature, ret={"out": "both:sum:0"})
    function.node_def.add(name="both", op="AddN", input=["a:output:0", "b:output:0"] if callee else [])
    for node in "ab":
        function.node_def.add(name=node, op="PartitionedCall").attr["f"].func.name = callee


def doubling(meta_graph):
    add_resources(meta_graph, 1, "level30")
    for level in range(31):
        add_creator(meta_graph, f"level{level}", f"level{level - 1}" if level else "")


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda meta: add_resources(meta, 600, ""), "each need the next"), (doubling, "in a way that is known")],
)
def test_the_work_of_making_a_resource_is_limited(unsigned, change, cause):
    rewrite(unsigned, change)
    with pytest.raises(ValueError, match=cause):
        graphcore.load(unsigned, function="__call__")

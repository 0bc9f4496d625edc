"""A variable that is added to a model never gets the storage or the value of another by accident."""

import contextlib

import pytest

import graphcore
from graphcore import raw_ops
from graphcore.messages import MetaGraphDef, VariableDef

BOTH_KINDS = pytest.mark.parametrize("is_resource", [False, True])


def add_variable(graph, name, is_resource=True):
    with graph.edit():
        return graphcore.Variable(0.0, name=name, use_resource=is_resource).op


def trained(tmp_path, is_resource=True):
    """Its variables "w" and "b" have the values 1 and 2 in a checkpoint."""
    graph = graphcore.Graph()
    for value, name in enumerate("wb", 1):
        add_variable(graph, name, is_resource).set_value(value)
    graph.export_meta_graph(tmp_path / "model")
    return graphcore.load(tmp_path / "model")


def values(graph):
    return {name: variable.value for name, variable in graph.variables.items()}


def remove_w(graph):
    with graph.edit():
        for op in graph.find("w") + graph.find("w/*") + graph.find("save/*"):
            op.remove()


@BOTH_KINDS
def test_it_takes_the_name_of_a_renamed_one(tmp_path, is_resource):
    graph = trained(tmp_path, is_resource)
    graph["w"].rename("old")
    new = add_variable(graph, "w", is_resource)
    assert values(graph) == {"old": 1, "b": 2, "w": None}
    new.set_value(3)
    assert values(graph) == {"old": 1, "b": 2, "w": 3}


def test_it_takes_the_name_that_an_imported_one_had(tmp_path):
    graph = graphcore.Graph()
    add_variable(graph, "first").set_value(4)
    graphcore.copy_graph(trained(tmp_path), graph, "a")
    add_variable(graph, "w").set_value(3)
    assert values(graph) == {"first": 4, "a/w": 1, "a/b": 2, "w": 3}
    assert [graph[name].attrs["shared_name"] for name in ("a/w", "w")] == ["w", "w_1"]


def test_an_undone_one_leaves_its_shared_name_free():
    graph = graphcore.Graph()
    with contextlib.suppress(ZeroDivisionError), graph.edit():
        add_variable(graph, "w"), add_variable(graph, "b")
        raise ZeroDivisionError
    assert add_variable(graph, "w").attrs["shared_name"] == "w"


@BOTH_KINDS
@pytest.mark.parametrize("how", ["built", "renamed", "imported"])
def test_it_takes_the_name_of_a_removed_one(tmp_path, is_resource, how):
    graph, other = trained(tmp_path, is_resource), graphcore.Graph()
    remove_w(graph)
    if how == "imported":
        add_variable(other, "w", is_resource)
        graph.import_graph_def(other.as_graph_def())
    else:
        add_variable(graph, "w" if how == "built" else "new", is_resource).rename("w")
    assert values(graph) == {"b": 2, "w": None}


def test_a_second_handle_keeps_the_value_when_the_first_goes(tmp_path):
    graph = trained(tmp_path)
    with graph.edit():
        raw_ops.VarHandleOp(dtype=graphcore.float32, shape=[], shared_name="w", name="second")
        remove_w(graph)
    assert values(graph) == {"b": 2, "second": 1}


@BOTH_KINDS
def test_only_one_without_a_value_may_join_another(tmp_path, is_resource):
    graph = trained(tmp_path, is_resource)
    with pytest.raises(ValueError, match="nodes 'w', 'b' would have one shared name"):
        graph["b"].set_attr("shared_name", "w")
    new = add_variable(graph, "new", is_resource)
    assert values(graph) == {"w": 1, "b": 2, "new": None}
    new.set_attr("shared_name", "w")
    assert values(graph) == {"w": 1, "b": 2, "new": 1}


@pytest.mark.parametrize("how", ["cut", "remove", "replace"])
def test_only_a_replacement_takes_a_place_in_the_loaded_collections(tmp_path, how):
    graph = trained(tmp_path)
    if how == "cut":
        graph = graphcore.transforms.cut(graph, outputs="b")
    elif how == "remove":
        remove_w(graph)
    with graph.edit():
        if how == "replace":
            remove_w(graph)
        graphcore.Variable(0.0, trainable=False, name="w").op.set_value(3)
    graph.export_meta_graph(tmp_path / "new")
    meta_graph = MetaGraphDef.FromString((tmp_path / "new.meta").read_bytes())
    items = meta_graph.collection_def["trainable_variables"].bytes_list.value
    names = [VariableDef.FromString(item).variable_name for item in items]
    assert names == (["w:0", "b:0"] if how == "replace" else ["b:0"])


def test_a_new_initialiser_of_an_older_table_becomes_the_init_op():
    with graphcore.Graph().as_default() as graph:
        table = raw_ops.HashTableV2(key_dtype=graphcore.int32, value_dtype=graphcore.int32)
        raw_ops.InitializeTableV2(table_handle=table, keys=[1], values=[2], name="old")
    with graph.edit():
        graph.init_op.remove()
        raw_ops.InitializeTableV2(table_handle=table, keys=[1], values=[3], name="new")
    assert graph.init_op.name == "new"

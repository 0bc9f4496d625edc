import os
import re
import shutil
from xml.etree import ElementTree

import pytest
from builders import T, loaded, placeholder, sketch
from command_line import EXAMPLES, refusal, run, written

import graphcore

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def titles(dot):
    return [
        label.split("\\n")[0] for label in re.findall(r'^\s+n\d+ \[label="?([^"]*?)"? fillcolor', dot, re.M)
    ]


def test_a_small_graph_is_drawn_whole_with_shapes_on_its_edges():
    dot = graphcore.draw(loaded(placeholder("x", [None, 3]), f"a/y Neg x | {T}", "done NoOp ^a/y")).dot
    assert sorted(titles(dot)) == ["a/y", "done", "x"]
    assert sorted(re.findall(r"-> n\d+ \[(.*)\]$", dot, re.M)) == ['label=" [?, 3]"', "style=dashed"]


def test_layers_are_folded_and_chores_left_out():
    drawing = graphcore.draw(EXAMPLES / "encoder.pb")
    assert {"ids", "layer_0", "layer_1", "layer_2", "dense/BiasAdd"} <= set(titles(drawing.dot))
    assert "Assign" not in drawing.dot and drawing.nodes + drawing.hidden == 1029
    assert graphcore.draw(EXAMPLES / "encoder.pb", everything=True).nodes == 1029


def test_a_scope_is_drawn_with_its_neighbours():
    shown = titles(graphcore.draw(EXAMPLES / "encoder.pb", scope="layer_1/").dot)
    assert {"q", "k", "v", "Softmax"} <= set(shown)
    assert any(title.startswith("layer_2/") for title in shown) and "ids" not in shown


def test_calls_are_opened():
    assert "Softmax" in graphcore.draw(EXAMPLES / "classifier").dot
    assert "Softmax" not in graphcore.draw(EXAMPLES / "classifier", inline=False).dot


@pytest.mark.parametrize("name", ["n{}", "model/layer_{}/op", "a/" * 100 + "n{}"])
def test_ten_thousand_nodes_fit_the_boxes(name):
    graph_def = sketch(placeholder(name.format(0)), f"y Neg | {T}")
    template = graph_def.node.pop()
    for index in range(1, 10_000):
        graph_def.node.add(
            name=name.format(index), op="Neg", input=[name.format(index - 1)], attr=template.attr
        )
    drawing = graphcore.draw(graph_def.SerializeToString(), most_boxes=20)
    assert (drawing.nodes, drawing.boxes, drawing.dot.count("->")) == (10_000, 20, 19)


def test_boxes_without_edges_are_stacked_in_rows():
    assert graphcore.draw(loaded(*(f"n{index} NoOp" for index in range(12)))).dot.count("invis") == 7


@needs_dot
def test_names_stay_text(tmp_path):
    ops = ['"]; evil [label="', "<b>bold</b>", "back\\", "\\N &amp; \\l"]
    graph_def = sketch(*(f"n{index} Custom" for index in range(len(ops))))
    for node, op in zip(graph_def.node, ops, strict=True):
        node.op = op
    run("draw", written(tmp_path / "graph.pb", graph_def), "-o", tmp_path / "graph.svg")
    texts = [each.text for each in ElementTree.parse(tmp_path / "graph.svg").iterfind(".//{*}text")]
    assert sorted(texts) == sorted([*ops, "n0", "n1", "n2", "n3"])


def test_without_graphviz_it_writes_dot(tmp_path):
    arguments = ["draw", EXAMPLES / "encoder.pb", "-o", tmp_path / "model.png"]
    bare = {**os.environ, "PATH": str(tmp_path)}
    for _ in range(2):
        assert "not installed" in run(*arguments, env=bare).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.dot"]
    assert (tmp_path / "model.dot").read_text("utf-8") == run(*arguments[:2]).stdout
    (tmp_path / "model.dot").write_text("mine")
    assert "is taken" in run(*arguments, env=bare, status=2).stderr
    assert (tmp_path / "model.dot").read_text() == "mine"


def test_at_least_one_box():
    assert "--boxes" in refusal("draw", EXAMPLES / "encoder.pb", "--boxes", "0")

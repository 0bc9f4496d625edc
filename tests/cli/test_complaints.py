"""How the command prints a refusal."""

from builders import T, const, placeholder, sketch
from command_line import refusal, run, written


def test_a_list_keeps_its_lines_and_all_its_items(tmp_path):
    reshapes = [f"folded{i} Reshape x sizes | {T}" for i in range(20)]
    path = written(tmp_path / "a.pb", sketch(placeholder("x", [1, 6]), const("sizes", [1, 2, 3]), *reshapes))
    outputs = [f"--output=folded{i}" for i in range(20)]
    message = run("cut", path, *outputs, "--resize", "x=4,6", "-o", tmp_path / "b.pb", status=2).stderr
    assert sum(line.startswith("  ") and "folded" in line for line in message.splitlines()) == 20


def test_a_name_cannot_start_a_line(tmp_path):
    graph_def = sketch("a NoOp missing")
    graph_def.node[0].op = "Op:\n  \x1b[2J\nforged"
    message = refusal("summary", written(tmp_path / "a.pb", graph_def))
    assert "\x1b" not in message and "\nforged" not in message

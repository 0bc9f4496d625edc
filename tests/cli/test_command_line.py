"""What all the commands share, and how each prints its report."""

import os
import re
import subprocess
import sys

import pytest
from builders import T, const, placeholder, sketch
from command_line import COMMAND, EXAMPLES, ROOT, classifier_in, contents, refusal, report, run, written

import graphcore

ENCODER = EXAMPLES / "encoder.pb"
NAMES = ["summary", "shapes", "cost", "check", "cut", "freeze", "optimize", "convert", "diff", "draw", "run"]
needs_pty = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")


def on_terminal(*arguments, program=COMMAND, stdin=None, **variables):
    import pty

    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", **variables}
    environment.pop("NO_COLOR", None)
    command = [*program, *map(str, arguments)]
    chunks = []
    with subprocess.Popen(command, stdin=stdin, stdout=theirs, stderr=theirs, cwd=ROOT, env=environment):
        os.close(theirs)
        try:
            while chunk := os.read(ours, 65536):
                chunks.append(chunk)
                yield b"".join(chunks).decode(errors="replace")
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(ours)


def test_version_and_help():
    assert run("--version").stdout == f"graphcore {graphcore.__version__}\n"
    assert re.findall(r"^  (\w+)  ", run().stdout.partition("Commands:")[2], re.MULTILINE) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_help_has_examples(name):
    assert f"    graphcore {name} " in run(name, "--help").stdout


def test_summary_is_plain_text_when_piped():
    text = run("summary", ENCODER).stdout
    assert "\x1b" not in text and text.isascii()
    assert "246,850 parameters (987 kB) in variables" in text
    assert re.search(r"Inputs\n  ids:0 +int32 +\[\?, \?\]", text)
    assert re.search(r"Outputs.*\n  dense/BiasAdd:0 +float32 +\[\?, 2\]", text)


def test_summary_as_json():
    summary = report("summary", EXAMPLES / "classifier")
    assert summary["inputs"] == [
        {
            "name": "serving_default_features:0",
            "dtype": "float32",
            "shape": [None, 3],
            "op": "Placeholder",
            "role": "signature",
        }
    ]
    assert (
        summary["outputs"][0]["name"] == summary["signatures"]["serving_default"]["outputs"]["label"]["name"]
    )
    assert (summary["kind"], summary["ops"]["Softmax"]) == ("SavedModel", 1)


def test_summary_imports_nothing_slow():
    log = run("summary", ENCODER, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "click" in modules
    assert not modules & {"numpy", "rich", "graphviz"} and "google.protobuf" not in log


def test_shapes_with_named_and_fixed_sizes():
    text = run("shapes", ENCODER, "layer_0/q/*/MatMul", "ids", "--input", "ids=batch,128").stdout
    assert [line.split(None, 3) for line in text.splitlines()] == [
        ["ids:0", "Placeholder", "int32", "[batch, 128]"],
        ["layer_0/q/Tensordot/MatMul:0", "MatMul", "float32", "[128*batch, 64]"],
    ]
    (tensor,) = report("shapes", ENCODER, "dense/BiasAdd:?", "--input", "ids:0=[b, ?]")["tensors"]
    assert tensor == {"name": "dense/BiasAdd:0", "op": "BiasAdd", "dtype": "float32", "shape": ["b", 2]}


def test_shapes_lists_every_tensor():
    tensors = [t.name for op in graphcore.load(ENCODER).get_operations() for t in op.outputs]
    assert [row["name"] for row in report("shapes", ENCODER)["tensors"]] == tensors


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["sumary", ENCODER], "Did you mean 'summary'?"),
        ([ENCODER], "graphcore summary "),
        (["summary"], "FILE"),
        (["summary", EXAMPLES / "encodr.pb"], "encoder.pb?"),
        (["summary", ROOT / "pyproject.toml"], "not a TensorFlow graph"),
        (["check", EXAMPLES], "no saved_model.pb"),
        (["summary", EXAMPLES / "classifier", "--tags", "train"], "['serve']"),
        (["shapes", ENCODER, "dense/BiasAd*x"], "Did you mean 'dense/BiasAdd'"),
        (["shapes", ENCODER, "--input", "idz=1,2"], "Did you mean 'ids'"),
        (["shapes", ENCODER, "--input", "ids"], "ids=batch,128"),
        (["shapes", ENCODER, "--input", "ids=1,2", "--input", "ids:0=3,4"], "given twice"),
        (["cost", ENCODER, "--input", "ids=1,2", "--at", "seq=3"], "No size has a name."),
        (["shapes", ENCODER, "--input", "ids=1x2"], "'1x2' is no size"),
        (["shapes", ENCODER, "--input", "ids=1,2,3"], "ids"),
        (["draw", ENCODER, "--scope", "layer0"], "Did you mean 'layer_0'"),
        (["draw", ENCODER, "-o", "picture.doc"], ".svg"),
        (["convert", ENCODER, "-o", "no/such/folder/a.pb"], "No such file"),
    ],
)
def test_mistakes_get_a_line_or_two(arguments, expected):
    assert expected in refusal(*arguments)


def test_check_and_diff_exit_with_one_when_they_find_something(tmp_path):
    good = written(tmp_path / "good.pb", sketch(placeholder("x"), f"y Neg x | {T}"))
    bad = written(tmp_path / "bad.pb", sketch(placeholder("x"), f"y Neg z | {T}", "w Nope y"))
    assert "No faults" in run("check", good).stdout
    assert report("check", good) == {"faults": []}
    assert "input: y (Neg): it reads 'z'" in run("check", bad, status=1).stdout
    assert [fault["node"] for fault in report("check", bad, status=1)["faults"]] == ["y", "w"]
    assert "graphcore check" in refusal("summary", bad)
    assert run("diff", good, good).stdout == "No differences.\n"
    assert run("diff", good, bad, status=1).stdout.startswith("+ w (Nope)\n~ y (Neg)\n    inputs: x -> z\n")
    assert report("diff", bad, good, status=1)["removed"][0]["name"] == "w"


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    for arguments in (["shapes", ENCODER], ["summary", ENCODER, "--json"], ["draw", ENCODER]):
        result = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE, cwd=ROOT)
        assert (result.returncode, result.stderr) == (0, b"")
    os.close(writer)


@pytest.fixture
def awkward(tmp_path):
    graph_def = sketch(placeholder("x"), const("c", 1.0), "y Custom x", f"z Neg y | {T}")
    graph_def.node[2].op = "[bold red]Op\x1b]0;title\x07\n:smile:é"
    graph_def.node[2].device = "[/oops]"
    return written(tmp_path / "awkward.pb", graph_def)


def test_names_stay_text_in_a_pipe(awkward):
    for command, status in (("summary", 0), ("shapes", 0), ("check", 1)):
        text = run(command, awkward, status=status, env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout
        assert r"[bold red]Op\x1b]0;title\x07\n:smile:\xe9" in text


@needs_pty
def test_a_terminal_gets_colour_and_names_stay_text(awkward):
    *_, text = on_terminal("summary", awkward)
    assert "\x1b[36m" in text and "\x1b]" not in text
    assert r"[bold red]Op\x1b]0;title\x07\n:smile:é" in text and "[/oops]" in text


@needs_pty
def test_long_work_gets_a_progress_bar(tmp_path):
    slow = tmp_path / "[red]slow"
    os.mkfifo(slow)
    pipe = os.open(slow, os.O_RDWR)  # the command waits until this is closed
    for text in on_terminal("summary", slow, COLUMNS="300"):
        if pipe and "Reading" in text:
            os.write(pipe, sketch(placeholder("x")).SerializeToString())
            pipe = os.close(pipe)
    assert f"Reading {slow}" in text and "━" in text and "x:0" in text


@needs_pty
def test_the_bar_shows_a_loop_while_the_gil_is_held_and_a_pipe_gets_none():
    program = """if True:
        import ctypes
        from graphcore.cli import terminal
        from graphcore.progress import tracked
        with terminal.working("Starting"):
            for _ in tracked([1], "Sorting"):
                ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)
    """
    command = [sys.executable, "-c", program]
    piped = subprocess.run(command, input=b"a", capture_output=True, check=True, cwd=ROOT)
    assert piped.stdout + piped.stderr == b""
    if sys.platform == "linux":
        waiting, release = os.pipe()
        for text in on_terminal(program=command, stdin=waiting):
            if release and "Sorting" in text:
                release = os.close(release)
        os.close(waiting)
        assert "Sorting: 0 of 1" in text


def test_no_command_overwrites_its_input(tmp_path):
    model = classifier_in(tmp_path)
    graph = written(tmp_path / "graph.dot", sketch(placeholder("x"), f"y Neg x | {T}"))
    os.link(graph, tmp_path / "alias.dot")
    before = contents(tmp_path)
    for out in (graph, tmp_path / "alias.dot"):
        for command in (["convert"], ["draw"], ["cut", "--output", "y"], ["freeze", "--output", "y"]):
            assert "never overwritten" in refusal(*command, graph, "-o", out)
    for out in (model / "saved_model.pb", model / "variables/variables.index"):
        for command in ("convert", "freeze"):
            assert "never overwritten" in refusal(command, model, "-o", out)
    assert contents(tmp_path) == before


def test_a_closed_stream_leaves_the_status_of_a_report(tmp_path):
    graph_def = sketch('p PyFunc | token=s: "t"; Tin=list {}; Tout=list {}')  # `check` warns of it.
    command = [*COMMAND, "check", written(tmp_path / "a.pb", graph_def)]
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(command, stdout=writer, stderr=writer, cwd=ROOT).returncode == 0
    if sys.platform != "win32":
        assert subprocess.run(command, preexec_fn=lambda: os.closerange(1, 3), cwd=ROOT).returncode == 0
        command = [*COMMAND, "convert", ENCODER, "-o", "/dev/stdout"]
        assert subprocess.run(command, stdout=writer, stderr=writer, cwd=ROOT).returncode == 2
    os.close(writer)


def test_diff_shows_where_two_long_values_differ(tmp_path):
    inputs = " ".join(f"input{i}" for i in range(100))
    a, b = (written(tmp_path / f"{last}.pb", sketch(f"y AddN {inputs} {last}")) for last in ("old", "new"))
    assert re.search(
        r"inputs: \.\.\..*input99, old -> \.\.\..*input99, new", run("diff", a, b, status=1).stdout
    )


@pytest.mark.parametrize("command", ["cut", "freeze"])
def test_an_edit_lists_every_output_and_imports_no_numpy(tmp_path, command):
    graph_def = sketch(placeholder("x", [2]), f"inner Neg x | {T}", f"last Neg inner | {T}")
    arguments = [written(tmp_path / "a.pb", graph_def), "--output=inner", "--output=last"]
    result = run(
        command, *arguments, "-o", tmp_path / "b.pb", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert re.findall(r"(\w+):0", result.stdout) == ["x", "inner", "last"]
    assert "numpy" not in result.stderr

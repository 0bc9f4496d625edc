import gzip
import subprocess
import sys
from pathlib import Path

import pytest

import graphcore

EXAMPLE = Path(__file__).parents[2] / "examples/encoder.pb"
TEXT = b'node {\n  name: "a"  # the first\n  op: "NoOp"\n}\n'


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize(
    ("rest", "complaint"),
    [
        ('node { name: "é" nme: "b" }\n#', "line 5, column 18: NodeDef has no field named 'nme'.$"),
        ('node {\n name: "b }\n}', "line 6, column 8: the string has no closing quote"),
        ("node { attr { value { type: FLOAT } } }", "line 5, column 29: expected a DataType for 'type'"),
        ("versions { producer: 1 producer: 2 }", "line 5, column 24: VersionDef has 'producer' more than"),
        ("node {\n\n", "line 5, column 7: expected a field of NodeDef or '}', but found the end.*cut short"),
        ("node { experimental_type {" + " args {" * 100_000, "line 5, .*nested more than 100 deep"),
    ],
    ids=range(6),
)
def test_an_error_gives_line_and_column(rest, complaint, ending):
    with pytest.raises(ValueError, match=complaint):
        graphcore.load((TEXT + rest.encode()).replace(b"\n", ending))


def test_text_must_be_utf8_even_in_a_comment():
    assert graphcore.load(TEXT + b"# " + "€".encode() * 100_000).get_operation_by_name("a")
    with pytest.raises(ValueError, match="not UTF-8 text: see line 5"):
        graphcore.load(TEXT + b"# " + "€".encode() * 100_000 + b"\xe9")


def test_text_may_hold_control_characters():
    graph_def = graphcore.read_graph_def(
        b'# \x1b[0m\nnode {\v name: "a" attr { key: "k" value { s: "\1" } } }'
    )
    assert graph_def.node[0].attr["k"].s == b"\1"
    with pytest.raises(ValueError, match="line 5, column 1"):
        graphcore.load(TEXT + bytes(100))


def test_text_and_gzip_import_nothing_slow():
    code = f"""
import sys
before = set(sys.modules)
import graphcore
graphcore.load({gzip.compress(TEXT)!r})
print(*(set(sys.modules) - before) & {{"numpy", "google.protobuf", "typing", "re"}})"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=EXAMPLE.parents[1], capture_output=True, check=True
    )
    assert done.stdout.split() == []


def test_gzip_members_are_joined():
    packed = gzip.compress(TEXT[:9]) + bytes(40_000) + gzip.compress(TEXT[9:]) + bytes(3)
    assert graphcore.read_graph_def(packed) == graphcore.read_graph_def(TEXT)


def test_gzip_may_expand_a_thousandfold_below_the_limit():
    assert graphcore.load(gzip.compress(b" " * 40_000_000 + TEXT)).get_operation_by_name("a")


def test_damaged_gzip_is_refused():
    packed = gzip.compress(TEXT)
    with pytest.raises(ValueError, match="cut short"):
        graphcore.load(packed[:-1])
    for damaged in (packed[:-8] + bytes(4) + packed[-4:], packed + b"more"):
        with pytest.raises(ValueError, match="damaged gzip"):
            graphcore.load(damaged)


@pytest.mark.parametrize("name", ["a.pb.gz", "a.pbtxt.gz"])
def test_gzip_output_is_as_small_as_gzips_own(tmp_path, name):
    graphcore.load(EXAMPLE).save(tmp_path / name)
    packed = (tmp_path / name).read_bytes()
    assert len(packed) <= 1.1 * len(gzip.compress(gzip.decompress(packed), 6))


def test_a_string_may_hold_a_carriage_return():
    text = b'node { name: "a" op: "NoOp" attr { key: "_x" value { s: "a\rb" } } }'
    assert graphcore.read_graph_def(text).node[0].attr["_x"].s == b"a\rb"

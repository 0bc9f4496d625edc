"""Each unusual spelling of the wire format means to us what it means to protobuf."""

import pytest
from google.protobuf.message import DecodeError

import graphcore
from fuzz.verifying import describe
from fuzz.wire import READS_LONG_LENGTHS, field, varint
from graphcore.errors import InvalidArgumentError


def number(field_number, value):
    return varint(field_number << 3) + varint(value)


def attr(*values):
    return field(5, field(1, b"_a") + b"".join(field(2, value) for value in values))


def graph_of(node_fields, rest=b""):
    return field(1, field(1, b"a") + field(2, b"NoOp") + node_fields) + rest


DIM = field(2, number(1, 3))
ACCEPTED = {
    "the last name wins": graph_of(field(1, b"b")),
    "the last attr of a key wins": graph_of(attr(number(3, 1)) + attr(field(2, b"text"))),
    "the last alternative wins": graph_of(attr(field(7, DIM) + number(3, 1) + field(7, DIM))),
    "packed and loose numbers join": graph_of(
        attr(field(1, number(3, 1) + field(3, b"\2\3") + number(3, -4)))
    ),
    "a value in parts is merged": graph_of(attr(field(7, DIM), field(7, DIM))),
    "versions in parts are merged": graph_of(b"", field(4, number(1, 27)) + field(4, number(2, 12))),
    "unknown fields": graph_of(number(99, 1) + field(98, b"\xff"), number(97, 1)),
    "an unknown group": graph_of(b"\x7b" + field(1, b"b") + b"\x7c"),
    "a known field of another wire type": graph_of(number(1, 5) + number(3, 5)),
    "padded varints": graph_of(varint(4 << 3 | 2, 4) + varint(6, 4) + b"/job:a"),
    "bytes need not be text": graph_of(attr(field(2, b"\xff"))),
    "debug info that is not UTF-8": graph_of(b"", field(5, field(1, b"\xff"))),
}
REFUSED = {
    "a device that is not UTF-8": graph_of(field(4, b"\xff")),
    "an overwritten name that is not UTF-8": graph_of(field(1, b"\xff") + field(1, b"a")),
    "a surrogate in an attr's name": graph_of(field(5, field(1, b"\xed\xa0\x80"))),
    "a damaged frame in debug info": graph_of(b"", field(5, field(4, field(2, b"\x08")))),
    "a length of six bytes": graph_of(varint(4 << 3 | 2) + varint(0, 5)),
    "a varint of eleven bytes": graph_of(varint(99 << 3) + varint(0, 10)),
    "packed floats cut short": graph_of(attr(field(1, field(4, bytes(5))))),
    "field zero": graph_of(number(0, 1)),
    "a group that ends as another": graph_of(b"\x7b\x74"),
}


def imported(content):
    graph = graphcore.Graph()
    graph.import_graph_def(content)
    return describe(graph)


@pytest.mark.parametrize("name", ACCEPTED)
def test_accepted(name):
    assert imported(ACCEPTED[name]) == imported(graphcore.GraphDef.FromString(ACCEPTED[name]))


@pytest.mark.parametrize("groups", [0, 1, 2, 50])
def test_nesting_ends_where_it_does_for_protobuf(groups):
    outcomes = set()
    for levels in range(40):
        value = b"\x7b" * groups + b"\x7c" * groups
        for _ in range(levels):
            value = field(10, field(2, field(1, b"f") + field(2, value)))
        content = graph_of(attr(value))
        try:
            expected = imported(graphcore.GraphDef.FromString(content))
        except DecodeError:
            outcomes.add("refused")
            with pytest.raises(InvalidArgumentError, match="nested more than 100 deep"):
                imported(content)
        else:
            outcomes.add("accepted")
            assert imported(content) == expected
    assert len(outcomes) == 2


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    if not (READS_LONG_LENGTHS and name == "a length of six bytes"):
        with pytest.raises(DecodeError):
            graphcore.GraphDef.FromString(REFUSED[name])
    with pytest.raises(InvalidArgumentError, match="damaged"):
        imported(REFUSED[name])

import copy
import pickle

import pytest
from google.protobuf import text_format
from google.protobuf.message import DecodeError

from graphcore import messages


@pytest.mark.parametrize(
    "message",
    [
        messages.GraphDef(node=[{"name": "a", "attr": {"T": messages.AttrValue(type="DT_HALF")}}]),
        messages.AttrValue.ListValue(i=[1, 2]),
        messages.TensorShapeProto(dim=[{"size": 3}]).dim[0],
        messages.ConfigProto(gpu_options=messages.GPUOptions(allow_growth=True)),
    ],
)
def test_messages_pickle_and_copy(message):
    for twin in (pickle.loads(pickle.dumps(message)), copy.deepcopy(message), copy.copy(message)):
        assert type(twin) is type(message)
        assert twin == message
        assert twin is not message


def test_text_and_wire_forms_are_tensorflows():
    node = text_format.Parse('name: "a" op: "NoOp"', messages.NodeDef())
    assert node.SerializeToString() == b"\n\x01a\x12\x04NoOp"
    assert (messages.DataType.Name(19), messages.SaverDef.V2) == ("DT_HALF", 2)


def test_is_message_wants_an_instance_of_that_message():
    assert messages.is_message(messages.GraphDef(), "GraphDef")
    assert not messages.is_message(messages.NodeDef(), "GraphDef")
    assert not messages.is_message(messages.GraphDef, "GraphDef")
    assert not messages.is_message(b"", "GraphDef")


def test_events_and_old_checkpoints_have_messages():
    assert messages.Event(graph_def=b"g").SerializeToString() == b'"\x01g'
    assert messages.SavedTensorSlices(data={"name": "w"}).SerializeToString() == b"\x12\x03\n\x01w"


def test_every_file_can_be_added():
    assert all(messages.proto_file(name).name == name for name in messages.proto_file_names())
    assert messages.proto_file("tensorflow/core/absent.proto") is None


@pytest.mark.parametrize("count", [3, 30_000])
def test_a_graph_is_parsed_alike_in_every_way(count):
    graph_def = messages.GraphDef(node=[{"name": f"layer_{i}/kernel", "op": "NoOp"} for i in range(count)])
    content, parsed = graph_def.SerializeToString(), messages.GraphDef(version=7)
    assert messages.GraphDef.FromString(content) == parsed.FromString(memoryview(content)) == graph_def
    assert parsed.ParseFromString(content) == len(content) and parsed == graph_def
    assert parsed.MergeFromString(content) == len(content) and len(parsed.node) == 2 * count
    with pytest.raises(DecodeError):
        messages.GraphDef.FromString(content[:-1])

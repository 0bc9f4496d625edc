"""Each spelling of the text format means to us what it means to protobuf's `text_format`."""

import struct
from random import Random

import pytest
from google.protobuf import descriptor_pb2, struct_pb2, text_format

from fuzz.text import check_parsing, check_printing, has_reference
from fuzz.wire import field
from graphcore import messages
from graphcore.files.text import binary_to_text, message_to_text, text_to_message
from graphcore.messages import AttrValue, GraphDef, MetaGraphDef, NodeDef, TensorProto

INTEGERS = """
    +1 -0 010 -010 +010 08 00 0x1F 0X1f -0x1 0b11 0o17 1_0 1__0 0_1 0_0 01_0 0x_1 1L 1.0 1e3 "1" - --1 --01
    2147483647 2147483648 -2147483648 -2147483649 4294967295 4294967296 9223372036854775807
    9223372036854775808 -9223372036854775808 -9223372036854775809 18446744073709551615 18446744073709551616
    \u0661 t True TRUE f DT_HALF dt_half
"""
REALS = """
    1f 1F 1ff 1.f .5 -.5 5. 1e5 1e 00.5 -01 +01 inf -inf +inf Infinity inff -INFF +inff infinityf nanf -nan
    NaN 1e39 1e999 3.4028235e38 3.40282356e38 3.4028236e38 1e-50 1e-45 0f 0e1 1e+5f . nanff infff 1.5ef 1e16
"""
STRINGS = r"""
    "\a\b\f\v\?" "\q" "\x4" "\x4g" "\x414" "\xg" "\400" "\8" "\1234" "\0" "\u00e9" "\U0001F600" "\ud800"
    "\N{TILDE}" "\N{BULLET}" "\N" "é" "\é" "\\x4" "\\u0041" "\\\u0041" "\u12" "\U00110000" "a"'b' "a 'a"
    "\X41" "\x" "a\" "\303"'\251' "\351" "\177\001'" '"#' "" a
"""
NODES = r"""
    name:""name:"a" name:"a"name:"" input:[] input:["a",] input:["a""b","c"] input["a"] attr[{key:"a"}]
    attr:[{key:"b"},<key:"a">] attr[] attr{key:"a"value{i:1}}attr{key:"a"value{f:1}} attr{} 1:"a" name:["a"]
    attr{key:"a"key:"b"} attr{value{}value{}} experimental_type{}experimental_type{} experimental_type:[{}]
    attr{> attr{ } attr{key:"a";},name:"x"; [a.b]:1 attr:[{};{}] ; attr::{} op:"a";, op:"b"input:"c"name:"a"
    attr{value{i:0;i:1}} attr{value{list{}i:1}} attr{value{i:1;list{}}} attr{value{list{i:1;f:2;i:[3,4]}}}
    attr{value{shape{dim{size:0;size:2}}}} attr{value{shape{dim{size:2;size:0}}}}
"""
ANYS = """
    [a.b/tensorflow.NodeDef]{name:"a"} [a/tensorflow.NodeDef]:<> [a/tensorflow.NodeDef]{}, [a/tensorflow.No]{}
    [/tensorflow.NodeDef]{} [tensorflow.NodeDef]{} [a/tensorflow.NodeDef]{name:"a"}[a/tensorflow.OpDef]{} [a/b
    value:"y"type_url:"x"[a/tensorflow.NodeDef]{} [a/tensorflow.NodeDef]{}type_url:"x" [%2/tensorflow.OpDef]{}
    [a/tensorflow.NodeDef]{}value:"x" [a-b%20~!$&()*+,;=_//tensorflow.NodeDef]{} [a:b/tensorflow.NodeDef]{}
"""
NUMBER_FIELDS = ["int_val", "int64_val", "uint32_val", "uint64_val", "bool_val", "dtype", "float_val"]
CASES = [
    *((TensorProto, f"{name}: {word}") for name in NUMBER_FIELDS for word in INTEGERS.split()),
    *((TensorProto, f"{name}: {word}") for name in ("float_val", "double_val") for word in REALS.split()),
    *((messages.StructuredValue, f"int64_value: {word}") for word in INTEGERS.split()),
    *((NodeDef, f"name: {word}") for word in STRINGS.split()),
    *((AttrValue, f"s: {word}") for word in STRINGS.split()),
    *((NodeDef, text) for text in NODES.split()),
    *((MetaGraphDef, f"meta_info_def {{ any_info {{ {text} }} }}") for text in ANYS.split()),
    (NodeDef, 'name:#c\n"a"\n# d\n"b"\x0b\x0c\x1c\x85\xa0\u2003op:"b" #'),
    (NodeDef, 'name: "a\nb"'),
    (NodeDef, 'name: "a\\\nb"'),
    (GraphDef, "debug_info { files: '' frames_by_id { key: 9 } frames_by_id {} name_to_trace_id {} }"),
]


@pytest.mark.parametrize("merges", [False, True])
def test_spellings(merges):
    for kind, text in CASES:
        try:
            if has_reference(text) and (message := check_parsing(text, kind, merges)) is not None:
                check_printing(message.SerializeToString(), kind)
        except AssertionError as error:
            raise AssertionError(f"{text!r}: {error}") from None


def test_spellings_that_older_protobuf_reads_otherwise():
    assert text_to_message("f: 1.5F", AttrValue).f == 1.5
    assert text_to_message("i: -010", AttrValue).i == -8
    with pytest.raises(ValueError, match="expected a number"):
        text_to_message("f: 010", AttrValue)
    text = 'meta_info_def { any_info { [a.b/tensorflow.NodeDef] { name: "a" } } }'
    packed = text_to_message(text, MetaGraphDef).meta_info_def.any_info
    assert (packed.type_url, packed.value) == ("a.b/tensorflow.NodeDef", b"\n\1a")


def test_any_bits_of_a_number_or_a_string():
    random = Random(0)
    round_numbers = [digit * 10.0**power for digit in (1, 1.5, -9.99999) for power in range(-45, 38)]
    floats = random.randbytes(40_000) + struct.pack(f"<{len(round_numbers)}f", *round_numbers)
    content = field(4, random.randbytes(20_000)) + field(5, floats) + field(6, random.randbytes(8000))
    check_printing(content, TensorProto)
    assert check_parsing(str(binary_to_text(content, "TensorProto")[0], "utf-8"), TensorProto)


def test_messages_that_are_not_tensorflows():
    mixed = struct_pb2.Struct()
    mixed.update({"b": [1, None, "é"], "a": {"": False}})
    for message in (
        mixed,
        descriptor_pb2.FileDescriptorProto.FromString(descriptor_pb2.DESCRIPTOR.serialized_pb),
    ):
        assert str(message_to_text(message)[0], "utf-8") == text_format.MessageToString(message)


def test_a_backslash_is_unescaped_only_once():
    assert text_to_message(r'name: "\u005cn \€"', NodeDef).name == r"\n \€"

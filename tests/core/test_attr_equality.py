import pytest
from google.protobuf import text_format

from graphcore._core.ops.attr_equality import values_equal
from graphcore.messages import AttrValue


def tensor(dtype, size, body):
    return f"tensor {{ dtype: DT_{dtype} tensor_shape {{ dim {{ size: {size} }} }} {body} }}"


def call(name, value):
    return f'func {{ name: "{name}" attr {{ key: "k" value {{ {value} }} }} }}'


ONES, PACKED_ONES = tensor("INT8", 2, "int_val: 1"), tensor("INT8", 2, r'tensor_content: "\001\001"')


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("f: nan", "f: -nan", True),
        ("f: nan", "f: inf", False),
        ("f: 0", "f: -0.0", False),
        ("i: 1", "list { i: 1 }", False),
        (ONES, PACKED_ONES, True),
        (ONES, tensor("INT8", 2, "int_val: [1, 2]"), False),
        (ONES, tensor("INT8", 3, "int_val: 1"), False),
        (ONES, tensor("UINT8", 2, "int_val: 1"), False),
        (ONES, tensor("INT8", 2, r'tensor_content: "\001"'), False),
        (tensor("FLOAT", 2**50, ""), tensor("FLOAT", 2**50, "float_val: [0, 0]"), True),
        (tensor("STRING", 2, 'string_val: "a"'), tensor("STRING", 2, r'tensor_content: "\001\001aa"'), True),
        (tensor("VARIANT", 1, ""), tensor("VARIANT", 1, 'variant_val { type_name: "a" }'), False),
        (call("f", ONES), call("f", PACKED_ONES), True),
        (call("f", ONES), call("g", ONES), False),
        (call("f", "i: 1"), call("f", "i: 2"), False),
    ],
)
def test_values_are_compared_however_they_are_encoded(first, second, expected):
    a, b = (text_format.Parse(text, AttrValue()) for text in (first, second))
    assert values_equal(a, b) is values_equal(b, a) is expected

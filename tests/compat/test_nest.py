from collections import OrderedDict, namedtuple

import pytest

from graphcore import nest


def test_leaves_come_by_sorted_keys_and_structures_keep_their_types():
    structure = OrderedDict(b=(1, [2]), a={"text": "ab"}.values())
    assert nest.flatten(structure) == ["ab", 1, 2]
    assert repr(nest.map_structure(str, structure)) == repr(OrderedDict(b=("1", ["2"]), a=["ab"]))


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [
        ([1, [2]], [[1], 2], ValueError),
        ({"a": 1}, {"b": 1}, ValueError),
        ([1], (1,), TypeError),
        ({0: 1}, [1], TypeError),
        (namedtuple("Pair", "a b")(1, 2), (1, 2), TypeError),
    ],
)
def test_structures_must_be_alike(first, second, error):
    with pytest.raises(error):
        nest.map_structure(max, first, second)


def test_without_check_types_only_the_lengths_must_agree():
    assert nest.map_structure(max, {"b": 1, "a": 5}, [2, 3], check_types=False) == {"a": 5, "b": 3}


def test_a_list_that_holds_itself_is_an_error():
    endless = []
    endless.append(endless)
    with pytest.raises(RecursionError):
        nest.flatten(endless)
    with pytest.raises(RecursionError):
        nest.assert_same_structure(endless, endless)


@pytest.mark.parametrize("empty", [[], (), {}])
def test_a_subclass_keeps_its_type(empty):
    kind = type("Mine", (type(empty),), {})
    mapped = nest.map_structure(str, kind({1: 1}))
    assert type(mapped) is kind
    assert nest.flatten(mapped) == ["1"]

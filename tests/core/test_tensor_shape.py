import pickle

import numpy as np
import pytest

from graphcore import Dimension, dimension_at_index, dimension_value
from graphcore._core.views.tensor_shape import TensorShape


@pytest.mark.parametrize(
    ("dims", "printed", "represented"),
    [
        (None, "<unknown>", "TensorShape(None)"),
        ([], "()", "TensorShape([])"),
        (5, "(5,)", "TensorShape([5])"),
        (np.array([2, 3]), "(2, 3)", "TensorShape([2, 3])"),
        ([Dimension(None), Dimension(0)], "(None, 0)", "TensorShape([None, 0])"),
    ],
)
def test_shapes_print_and_survive_round_trips(dims, printed, represented):
    shape = TensorShape(dims)
    assert (str(shape), repr(shape)) == (printed, represented)
    assert {TensorShape(shape.as_proto()), pickle.loads(pickle.dumps(shape))} == {shape}


@pytest.mark.parametrize(("dims", "error"), [([-1], ValueError), ([1.0], TypeError), ("ab", TypeError)])
def test_bad_sizes_are_refused(dims, error):
    with pytest.raises(error, match="A size"):
        TensorShape(dims)


def test_indexing():
    shape, unknown = TensorShape([None, 28, 3]), TensorShape(None)
    assert (shape[0], shape[-1], shape[1:].as_list()) == (None, 3, [28, 3])
    assert (unknown[7], unknown[1:].rank, unknown[1:3].rank) == (None, None, 2)
    with pytest.raises(IndexError):
        shape[3]


def test_combining():
    shape = TensorShape([None, 28, 3])
    assert shape.merge_with([8, None, 3]).as_list() == [8, 28, 3]
    assert shape.most_specific_compatible_shape([1, 14, 3]).as_list() == [None, None, 3]
    assert shape.concatenate(None).rank is None
    with pytest.raises(ValueError, match=r"\(None, 28, 3\) and \(1, 2, 3\)"):
        shape.merge_with([1, 2, 3])


def test_counting_elements_does_not_overflow():
    assert TensorShape([2**40, 2**40]).num_elements() == 2**80


def test_dimensions():
    six, unknown = Dimension(6), Dimension(None)
    assert [size.value for size in (six * 2, 13 // six, six % 4, six + unknown)] == [12, 2, 2, None]
    assert (six < 7, six == unknown, int(six)) == (True, None, 6)
    assert dimension_value(dimension_at_index(TensorShape([4, 5]), 1)) == 5
    with pytest.raises(ValueError, match="negative"):
        six - 7

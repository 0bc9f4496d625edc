import numpy
import pytest
from builders import sketch

import graphcore
from graphcore import InferenceContext


def context(*specs, outputs=1, tensors=None, node="n Dummy"):
    return InferenceContext(sketch(node).node[0], specs, outputs, tensors)


def test_the_example_of_the_manual():
    c = context("[1,?1,3]", "[?1,?]", "?")
    c.set_output(0, c.concatenate(c.subshape(c.input(0), 1), c.with_rank(c.input(2), 1)))
    assert c.debug_string(c.output(0)) == "[?,3,?]"
    assert (c.num_inputs, c.num_outputs) == (3, 1)


def test_ranks_and_dimensions():
    c = context("?", "[1, ?, 3]", "[]")
    assert [c.rank(c.input(i)) for i in range(3)] == [c.UNKNOWN_RANK, 3, 0]
    assert [c.value(c.dim(c.input(1), axis)) for axis in (0, 1, -1)] == [1, c.UNKNOWN_DIM, 3]
    assert not c.value_known(c.dim(c.input(0), 5))
    with pytest.raises(ValueError, match="axis 3"):
        c.dim(c.input(1), 3)


def test_handles_compare_by_identity():
    c = context("[?1,?]", "[?1,?]", "?", "?")
    assert c.dim(c.input(0), 0) is c.dim(c.input(1), 0)
    assert c.dim(c.input(0), 1) != c.dim(c.input(1), 1)
    assert c.input(0) is c.input(0) != c.input(1)
    assert c.input(2) != c.input(3)
    assert c.create_unknown_shape() != c.create_unknown_shape()
    assert c.create_unknown_dim() != c.create_unknown_dim()
    assert c.with_rank(c.input(0), 2) is c.subshape(c.input(0), 0) is c.input(0)


def test_merge_returns_the_operand_that_knows_all():
    c = context("[1,2]", "[?,2]", "[1,?]", "?", "[1,3]", "[1]")
    full, left, right, unknown, other, short = map(c.input, range(6))
    assert c.merge(full, left) is c.merge(left, full) is c.merge(unknown, full) is full
    assert c.debug_string(c.merge(left, right)) == "[1,2]"
    assert c.merge(c.dim(left, 0), c.dim(full, 0)) is c.dim(full, 0)
    for clash in (other, short):
        with pytest.raises(ValueError, match=r"\[1,2\]"):
            c.merge(full, clash)


@pytest.mark.parametrize(
    ("method", "arguments", "expected"),
    [
        ("subshape", (1,), "[2,?,4]"),
        ("subshape", (-2,), "[?,4]"),
        ("subshape", (1, -1), "[2,?]"),
        ("subshape", (9,), "[]"),
        ("replace_dim", (2, 7), "[1,2,7,4]"),
        ("insert_dim", (-1, None), "[1,2,?,4,?]"),
        ("remove_dim", (0,), "[2,?,4]"),
        ("with_rank_at_least", (4,), "[1,2,?,4]"),
        ("with_rank_at_most", (4,), "[1,2,?,4]"),
        ("num_elements", (), "?"),
    ],
)
def test_shape_arithmetic(method, arguments, expected):
    c = context("[1,2,?,4]")
    assert c.debug_string(getattr(c, method)(c.input(0), *arguments)) == expected


@pytest.mark.parametrize(
    ("method", "a", "b", "expected"),
    [
        ("add", 2, 3, 5),
        ("add", 2, None, -1),
        ("subtract", 5, 3, 2),
        ("multiply", None, 0, 0),
        ("divide", 7, 2, 3),
        ("divide_up", 7, 2, 4),
        ("min", None, 0, 0),
        ("max", 2, 3, 3),
        ("with_value", None, 4, 4),
    ],
)
def test_dimension_arithmetic(method, a, b, expected):
    c = context()
    assert c.value(getattr(c, method)(c.create_dim(a), b)) == expected


@pytest.mark.parametrize(
    ("method", "a", "b"),
    [("subtract", 2, 3), ("divide", 2, 0), ("divide_exactly", 7, 2), ("multiply", 2**62, 4), ("add", -2, 3)],
)
def test_impossible_sizes_are_refused(method, a, b):
    with pytest.raises(ValueError):
        getattr(context(), method)(a, b)


def test_input_tensors_are_padded_with_none():
    sizes = numpy.array([4, -1], numpy.int32)
    c = context("[2]", "[]", "[3]", tensors=[sizes, numpy.int64(6)])
    assert c.input_tensor(0) is sizes
    assert c.input_tensor(2) is None
    assert [c.debug_string(c.shape_from_input(i)) for i in (0, 2)] == ["[4,?]", "[?,?,?]"]
    assert c.value(c.dim_from_input(1)) == 6


def test_attrs():
    c = context(node='n Pack | N=i: 2; names=list { s: "a" }; none=list {}; s=shape { dim { size: 3 } }')
    assert c.get_attr("N") == c.get_attr("N", "int") == 2
    assert c.get_attr("axis") == 0
    assert (c.get_attr("names", "list(string)"), c.get_attr("none", "list(int)")) == ([b"a"], [])
    assert c.debug_string(c.attr_shape("s")) == "[3]"
    with pytest.raises(ValueError, match="'absent'"):
        c.get_attr("absent")
    with pytest.raises(ValueError, match="string, but holds int"):
        c.get_attr("N", "string")


@pytest.mark.parametrize("spec", ["", "[1", "[1,]", "[-1]", "[a]", "1", "[1 2]"])
def test_a_bad_spec_is_named(spec):
    with pytest.raises(ValueError, match="no shape spec"):
        context(spec)


def test_misuse_is_refused():
    c, other = context("[1]"), context("[1]")
    with pytest.raises(ValueError, match="another context"):
        c.rank(other.input(0))
    with pytest.raises(TypeError):
        c.rank(c.create_dim(1))
    for call in (lambda: c.input(1), lambda: c.input(-1), lambda: c.set_output(1, c.input(0))):
        with pytest.raises(ValueError, match="it has no"):
            call()
    with pytest.raises(ValueError, match="-1 outputs"):
        context(outputs=-1)
    with pytest.raises(RuntimeError):
        graphcore.InferenceContext.__new__(InferenceContext).input(0)

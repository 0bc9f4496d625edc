"""What a resource is known to hold, as it passes from node to node."""

import pytest
from builders import loaded, placeholder, shape_of, shape_text

import graphcore

HANDLE = "T=type: DT_RESOURCE"
VARIABLE = f"v VarHandleOp | dtype=type: DT_FLOAT; shape={shape_text([7, 9])}"
READ = "read ReadVariableOp passed | dtype=type: DT_FLOAT"


def argument(dtypes):
    described = f"_handle_dtypes=list {{ {dtypes} }}; _handle_shapes=list {{ {shape_text([1001])} }}"
    return f"passed _Arg | {HANDLE}; index=i: 0; {described}"


def test_a_function_argument_describes_its_variable():
    assert shape_of(loaded(argument("type: DT_FLOAT"), READ), "read") == [1001]


@pytest.mark.parametrize("dtypes", ["", "type: DT_INT32", "s: 'float'"])
def test_an_argument_that_holds_no_floats_cannot_be_read_as_floats(dtypes):
    with pytest.raises(graphcore.errors.InvalidArgumentError, match=r"node '(passed|read)'"):
        loaded(argument(dtypes), READ)


@pytest.mark.parametrize("op", ["Identity", "Snapshot", "StopGradient"])
def test_a_copy_of_a_handle_holds_the_same(op):
    assert shape_of(loaded(VARIABLE, f"passed {op} v | {HANDLE}", READ), "read") == [7, 9]


def test_only_symbolic_inference_sees_through_identity_n():
    graph = loaded(VARIABLE, "passed IdentityN v | T=list { type: DT_RESOURCE }", READ)
    assert shape_of(graph, "read") is None
    assert graphcore.infer_shapes(graph)["read:0"] == (7, 9)


def test_updates_must_be_slices_of_the_variable():
    def scatter(updates):
        inputs = [VARIABLE, placeholder("i", [4, 1], "DT_INT32"), placeholder("u", updates)]
        return loaded(*inputs, "op ResourceScatterNdAdd v i u | T=type: DT_FLOAT; Tindices=type: DT_INT32")

    scatter([4, 9])
    with pytest.raises(graphcore.errors.InvalidArgumentError, match=r"\[8\] and \[9\] must be equal"):
        scatter([4, 8])

import pickle

import pytest

from graphcore import errors


def test_an_error_holds_what_it_was_given():
    error = errors.NotFoundError("node", "op", "no such file")
    assert (error.node_def, error.op, error.message, error.error_code) == ("node", "op", "no such file", 5)
    assert str(error) == "no such file"
    assert isinstance(error, errors.OpError)


@pytest.mark.parametrize(
    "error", [errors.DataLossError(None, None, "torn"), errors.OpError(None, None, "torn", 15)]
)
def test_errors_pickle(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), copy.message, copy.error_code) == (type(error), "torn", 15)


def test_codes_and_classes_map_to_each_other():
    assert errors.exception_type_from_error_code(3) is errors.InvalidArgumentError
    assert errors.error_code_from_exception_type(errors.UnauthenticatedError) == 16
    assert errors.error_code_from_exception_type(KeyError) == errors.UNKNOWN

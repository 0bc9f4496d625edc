"""A short stretch of the differential test. `python -m tests.conformance.chains` runs a long one."""

import pytest
from chains.chain import run_chain
from chains.shelf import Shelf


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    return Shelf(tmp_path_factory.mktemp("models"))


@pytest.mark.parametrize("seed", range(150))
def test_a_chain_of_edits_keeps_the_results_or_is_rightly_refused(shelf, seed):
    outcome = run_chain(shelf, seed)
    assert outcome.failure is None, str(outcome)

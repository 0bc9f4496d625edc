"""A short, seeded run of each fuzzer. fuzz/ states the properties:

our reader agrees with protobuf; a refused import, and any edit, leaves the graph as it was;
and whatever the input, there is an answer or a clear refusal.
"""

from random import Random

import pytest

from fuzz import graphs, uses
from fuzz.targets import TARGETS
from graphcore import load


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("seed", range(4))
def test_target(name, seed):
    random, target = Random(seed), TARGETS[name]
    for _ in range(30):
        first = data = target.generate(random)
        for _ in range(5):
            data = target.mutate(random, data, first)
            target.check(data)


@pytest.mark.parametrize("use", uses.SHARES)
def test_use_of_larger_graphs(use):
    for seed in range(15):
        random = Random(seed)
        data = graphs.grow(random, 20)
        for _ in range(4):
            use(random, load(data))


def test_an_error_from_a_library_is_no_clear_refusal():
    with pytest.raises(ValueError, match="invalid literal"), uses.refusals():
        int("x")
    with uses.refusals():
        load(b"not a graph")

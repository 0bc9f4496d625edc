"""Every op against a few of TensorFlow's answers, which tools/generate_shape_cases.py recorded."""

import gzip
import json
from collections import defaultdict
from pathlib import Path

import pytest
from builders import loaded, placeholder, shape_of

import graphcore
from graphcore._core.infer.rulebook import ops_without_rule
from graphcore._core.ops.registry import op_names

BUILT_IN_OPS = set(op_names())  # before any test registers its own
CASES = defaultdict(list)
with gzip.open(Path(__file__).parent.parent / "data/shape_cases.jsonl.gz") as lines:
    for case in map(json.loads, lines):
        CASES[case["op"]].append(case)


def inferred(case):
    """The dtype and shape of each output, or None for a refusal."""
    graph = graphcore.Graph()
    try:
        graph.import_graph_def(bytes.fromhex(case["graph_def"]))
    except graphcore.errors.InvalidArgumentError as error:
        assert "node 'op'" in str(error)
        return None
    return [
        [tensor.dtype.as_datatype_enum, None if tensor.shape.rank is None else tensor.shape.as_list()]
        for tensor in graph.get_operation_by_name("op").outputs
    ]


def test_every_op_has_a_rule():
    graphcore.Graph()  # loads the families
    assert ops_without_rule() == []


def test_every_op_has_cases():
    assert BUILT_IN_OPS - set(CASES) == set()


@pytest.mark.parametrize("op", CASES)
def test_answers_and_refusals_are_tensorflows(op):
    assert [inferred(case) for case in CASES[op]] == [case["outputs"] for case in CASES[op]]


def test_summaries_of_boosted_trees_are_compared_with_the_first_only():
    def splits(first):
        return loaded(
            placeholder("range", [2], "DT_INT32"),
            placeholder("first", first),
            placeholder("second", [4, 5, 1, 5]),
            placeholder("third", [7, 2, 1, 5]),
            placeholder("types", [3], "DT_STRING"),
            placeholder("ids", [3], "DT_INT32"),
            placeholder("k", []),
            "op BoostedTreesCalculateBestFeatureSplitV2 range first second third types ids k k k k | "
            "num_features=i: 3; logits_dimension=i: 2",
        )

    assert shape_of(splits(None), "op:5") == [None, 2]
    with pytest.raises(graphcore.errors.InvalidArgumentError, match=r"and \[7,2,1,5\] must be equal"):
        splits([4, None, None, None])

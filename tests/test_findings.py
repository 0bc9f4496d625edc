"""What the fuzzers found. A capped test has Python overwrite what it frees, so stale pointers show."""

from builders import T, loaded, placeholder
from capped import capped

from graphcore import transforms


@capped
def test_a_new_signature_has_the_inputs_of_its_outputs():
    graph = loaded(placeholder("x", [2]), f"negated Neg x | {T}")
    assert list(transforms.freeze(graph, "negated:0").signatures["serving_default"].inputs) == ["x"]

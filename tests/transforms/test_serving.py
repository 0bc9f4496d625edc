"""Many signatures of one graph."""

from builders import T, loaded, placeholder

import graphcore
from graphcore import transforms
from graphcore._core.passes.needed_inputs import unfed_placeholders_of_each


def swapping_loop(name, first, second):
    """Each of its two values goes on as the other, so each result needs both inputs."""
    nodes = [f"{name}/cond LoopCond flag"]
    for own, other, source in [("a", "b", first), ("b", "a", second)]:
        nodes += [
            f'{name}/enter_{own} Enter {source} | {T}; frame_name=s: "{name}"',
            f"{name}/merge_{own} Merge {name}/enter_{own} {name}/next_{own} | {T}; N=i: 2",
            f"{name}/switch_{own} Switch {name}/merge_{own} {name}/cond | {T}",
            f"{name}/next_{own} NextIteration {name}/switch_{other}:1 | {T}",
            f"{name}/{own} Exit {name}/switch_{own} | {T}",
        ]
    return nodes


def test_each_group_of_outputs_needs_what_goes_round_its_loops():
    loops = [*swapping_loop("one", "p", "q"), *swapping_loop("two", "r", "one/a")]
    graph = loaded(*map(placeholder, "pqr"), "flag Placeholder | dtype=type: DT_BOOL", *loops)
    groups = [["two/a"], ["one/b"], ["r"]]
    needed = [["flag:0", "p:0", "q:0", "r:0"], ["flag:0", "p:0", "q:0"], ["r:0"]]
    assert unfed_placeholders_of_each(graph, groups, []) == needed
    assert unfed_placeholders_of_each(graph, groups, ["one/a:0"])[0] == ["flag:0", "r:0"]


def test_outputs_with_one_key_are_numbered_past_the_names_that_are_taken():
    graph = loaded(placeholder("x"), f"a Neg x | {T}", f"OUT_1 Neg a | {T}", f"c Neg OUT_1 | {T}")
    for name in ("a", "OUT_1", "c"):
        sides = {"inputs": {"x": {"name": "x:0"}}, "outputs": {"out": {"name": f"{name}:0"}}}
        graph.signatures[name] = graphcore.SignatureDef(**sides)
    frozen = transforms.freeze(graph, signature=["a", "OUT_1", "c"])
    assert [one.outputs["out"].name for one in frozen.signatures.values()] == ["out:0", "out_2:0", "out_3:0"]

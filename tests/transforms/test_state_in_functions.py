"""Variables and tables that functions take, write or hold."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from builders import T, const, loaded, placeholder, shape_text, sketch
from capped import capped
from edited import FLAG, bodies, signed, wiring

import graphcore
from graphcore import transforms

DTYPE = "dtype=type: DT_FLOAT"
X = placeholder("x", [])
HANDLE = f"v VarHandleOp | {DTYPE}; shape={shape_text([])}"
ADD = f"add AssignAddVariableOp v x | {DTYPE}"


def define(graph_def, name, arguments, results, *nodes, effects=()):
    """`arguments` maps names to dtypes, and `results` maps the tensors that are returned to theirs."""
    signature = {
        "name": name,
        "input_arg": [{"name": key, "type": dtype} for key, dtype in arguments.items()],
        "output_arg": [{"name": f"out{i}", "type": dtype} for i, dtype in enumerate(results.values())],
        "control_output": effects,
        "is_stateful": True,
    }
    graph_def.library.function.add(
        signature=signature,
        node_def=sketch(*nodes).node,
        ret={f"out{i}": tensor for i, tensor in enumerate(results)},
        control_ret={effect: effect for effect in effects},
    )


def types(*dtypes):
    return f"list {{ type: [{', '.join(dtypes)}] }}"


def opened(graph_def):
    return graphcore.load(graph_def.SerializeToString())


def test_a_restore_function_may_pass_the_handle_through_an_identity():
    call = f'Tin={types("DT_STRING", "DT_RESOURCE")}; Tout={types()}; f=func {{ name: "restore" }}'
    graph_def = sketch(
        HANDLE,
        f"y ReadVariableOp v | {DTYPE}",
        placeholder("file", [], "DT_STRING"),
        f"call StatefulPartitionedCall file v | {call}",
        "save/restore_all NoOp ^call",
    )
    nodes = [
        const("names", ["layer/weight"]),
        const("slices", [""]),
        f"stored RestoreV2 file names:output:0 slices:output:0 | dtypes={types('DT_FLOAT')}",
        "same Identity v | T=type: DT_RESOURCE",
        f"assign AssignVariableOp same:output:0 stored:tensors:0 | {DTYPE}",
    ]
    define(graph_def, "restore", {"file": "DT_STRING", "v": "DT_RESOURCE"}, {}, *nodes, effects=["assign"])
    checkpoint = {"layer/weight": np.float32(3), "v": np.float32(7)}
    assert transforms.freeze(opened(graph_def), "y", checkpoint=checkpoint)["v"].attrs["value"] == 3


def counter_in_a_branch():
    branches = 'then_branch=func { name: "count" }; else_branch=func { name: "count" }'
    dtypes = f"Tin={types('DT_RESOURCE')}; Tout={types('DT_INT32')}"
    graph_def = sketch(
        FLAG,
        f"v VarHandleOp | dtype=type: DT_INT32; shape={shape_text([])}",
        f"y If flag v | Tcond=type: DT_BOOL; {dtypes}; {branches}",
    )
    count = "count ResourceCountUpTo v | T=type: DT_INT32; limit=i: 9"
    define(graph_def, "count", {"v": "DT_RESOURCE"}, {"count:output:0": "DT_INT32"}, count)
    return signed(opened(graph_def), ["flag"], ["y"])


def test_a_counter_in_a_branch_is_not_frozen():
    with pytest.raises(ValueError, match="the outputs write variable 'v'"):
        transforms.freeze(counter_in_a_branch(), checkpoint={"v": np.int32(0)})


def test_a_counter_in_a_branch_is_not_fixed():
    with pytest.raises(ValueError, match="'count' writes it for the outputs"):
        transforms.fix_inputs(counter_in_a_branch(), {"v": 0})


def test_a_write_that_is_an_output_is_not_fixed():
    graph = loaded(X, HANDLE.replace("VarHandleOp", "VariableV2"), f"y AssignAdd v x | {T}")
    with pytest.raises(ValueError, match="'y' writes it for the outputs"):
        transforms.fix_inputs(signed(graph, ["x"], ["y"]), {"v": 1.0})


@pytest.mark.parametrize("edit", [transforms.expose_state, transforms.freeze])
def test_a_loop_whose_body_returns_too_little_is_refused(edit):
    functions = 'cond=func { name: "more" }; body=func { name: "step" }'
    graph_def = sketch(X, HANDLE, f"y While x v | T={types('DT_FLOAT', 'DT_RESOURCE')}; {functions}")
    arguments = {"x": "DT_FLOAT", "v": "DT_RESOURCE"}
    define(graph_def, "more", arguments, {"x": "DT_FLOAT"})
    define(graph_def, "step", arguments, {}, ADD, effects=["add"])
    with pytest.raises(ValueError, match="'v' is needed as a variable by While node 'y'"):
        edit(signed(opened(graph_def), ["x"], ["y"]))


def test_a_write_that_nothing_reads_goes_from_a_loop_that_is_an_output():
    functions = 'cond=func { name: "more" }; body=func { name: "step" }'
    graph_def = sketch(X, HANDLE, f"y While x v | T={types('DT_FLOAT', 'DT_RESOURCE')}; {functions}")
    arguments = {"x": "DT_FLOAT", "v": "DT_RESOURCE"}
    define(graph_def, "more", arguments, {"x": "DT_FLOAT"})
    define(graph_def, "step", arguments, arguments, ADD, effects=["add"])
    frozen = transforms.freeze(opened(graph_def), "y", checkpoint={"v": np.float32(1)})
    assert bodies(frozen) == {"more_frozen": [], "step_frozen": []}


def test_switches_with_one_index_may_have_different_numbers_of_branches():
    graph = loaded(
        X,
        HANDLE,
        placeholder("index", [], "DT_INT32"),
        f"two _SwitchN x index | {T}; num_outs=i: 2",
        f"four _SwitchN x index | {T}; num_outs=i: 4",
        f"first AssignVariableOp v two:1 | {DTYPE}",
        f"second AssignVariableOp v four:3 | {DTYPE}",
        "y NoOp ^first ^second",
    )
    with pytest.raises(ValueError, match="nothing orders the write in AssignVariableOp node 'first'"):
        transforms.expose_state(graph, outputs="y")  # The index 3 takes the last branch of both.


def test_a_resource_that_inlining_has_renamed_can_be_exported(tmp_path):
    graph_def = sketch(
        f'y StatefulPartitionedCall | Tin={types()}; Tout={types("DT_INT64")}; f=func {{ name: "f" }}'
    )
    table = "table MutableHashTableV2 | key_dtype=type: DT_INT64; value_dtype=type: DT_INT64"
    define(
        graph_def, "f", {}, {"size:size:0": "DT_INT64"}, table, "size LookupTableSizeV2 table:table_handle:0"
    )
    transforms.inline_functions(opened(graph_def)).export_meta_graph(tmp_path / "model")
    assert wiring(graphcore.load(tmp_path / "model.meta"))["y/size"] == "LookupTableSizeV2 y/table"


@capped
def test_functions_that_are_deep_only_in_sum_need_little_stack():
    """Each branch is 50 functions deep, and ends in the one before it."""
    run = f"Tin={types('DT_RESOURCE')}; Tout={types()}; branches=list {{ func {{ name: 'f0' }} }}"
    graph_def = sketch(X, HANDLE, const("index", 0), ADD, f"y ReadVariableOp v ^add | {DTYPE}")
    define(graph_def, "f0", {"v": "DT_RESOURCE"}, {})
    define(graph_def, "f1", {"v": "DT_RESOURCE"}, {}, const("index", 0), f"c Case index:output:0 v | {run}")
    call, functions = sketch(f"c Case index v | {run}").node[0], graph_def.library.function
    for level in range(1, 10_000):
        functions.append(functions[1])
        functions[-1].signature.name = f"f{level + 1}"
        functions[-1].node_def[1].attr["branches"].list.func[0].name = f"f{level}"
        if level % 50 == 0:
            call.name, call.attr["branches"].list.func[0].name = f"c{level}", f"f{level}"
            graph_def.node.append(call)
    graph = opened(graph_def)
    outputs = ["y", *graph.find(type="Case")]
    threading.stack_size(512 << 10)
    with ThreadPoolExecutor() as pool:
        exposed = pool.submit(transforms.expose_state, graph, outputs=outputs).result()
    assert wiring(exposed)["y"] == "Identity add"

"""What the fuzzers found. A capped test has Python overwrite what it frees, so stale pointers show."""

import numpy as np
import pytest
from builders import INT, T, const, loaded, placeholder, recorded, sketch
from capped import capped
from edited import FLAG, FLOAT, LOOP, attr, call, function, library, signed, wiring
from functions import define

import graphcore
from fuzz.samples import CLASSIFIER
from fuzz.wire import field
from graphcore import errors, transforms
from graphcore.files.checkpoints import Checkpoint
from graphcore.messages import SavedModel
from graphcore.patterns import op
from graphcore.suggestions import nearest_names
from graphcore.transforms.serving import served_nodes


@capped
def test_a_new_signature_has_the_inputs_of_its_outputs():
    graph = loaded(placeholder("x", [2]), f"negated Neg x | {T}")
    assert list(transforms.freeze(graph, "negated:0").signatures["serving_default"].inputs) == ["x"]


def meta_graph_with(rest):
    graph_def = sketch(placeholder("x", [2]), f"y Neg x | {T}")
    return graphcore.load(graphcore.MetaGraphDef(graph_def=graph_def).SerializeToString() + rest)


def test_damage_beside_the_graph_is_named_when_it_is_met(tmp_path):
    signature = field(5, field(1, b"key") + field(2, field(3, b"\xff")))
    saver = field(3, field(1, b"\xff"))
    asset = field(4, field(1, b"saved_model_assets") + field(2, field(5, field(1, field(2, b"\xff")))))
    with pytest.raises(ValueError, match="damaged"):
        len(meta_graph_with(signature).signatures)
    with pytest.raises(ValueError, match="damaged"):
        transforms.freeze(meta_graph_with(saver), "y")
    with pytest.raises(ValueError, match="damaged"):
        meta_graph_with(asset).export_saved_model(tmp_path / "model")


def test_freezing_refuses_a_signature_whose_output_does_not_exist():
    meta_graph = graphcore.MetaGraphDef(graph_def=sketch(placeholder("x"), f"y Neg x | {T}", "done NoOp ^y"))
    signature = meta_graph.signature_def["serving_default"]
    signature.inputs["y"].name, signature.outputs["done"].name = "y:0", "done:0"
    with pytest.raises(ValueError, match="'done'"):
        transforms.freeze(graphcore.load(meta_graph.SerializeToString()))


def classifier():
    return SavedModel.FromString((CLASSIFIER / "saved_model.pb").read_bytes())


def in_restore_function(model, name):
    functions = model.meta_graphs[0].graph_def.library.function
    (function,) = [function for function in functions if "restore" in function.signature.name]
    (node,) = [node for node in function.node_def if node.name == name]
    return node


def freeze(model, checkpoint=CLASSIFIER):
    return transforms.freeze(graphcore.load(model.SerializeToString()), checkpoint=checkpoint)


@pytest.mark.parametrize("name", ["RestoreV2/tensor_names", "RestoreV2/shape_and_slices"])
@pytest.mark.parametrize("dtype", ["DT_HALF", "DT_INVALID", "DT_VARIANT"])
def test_a_restore_op_whose_names_are_no_text(name, dtype):
    model = classifier()
    in_restore_function(model, name).attr["value"].tensor.dtype = dtype
    with pytest.raises(ValueError, match=f"{name}', which holds no text"):
        freeze(model)


@capped
def test_a_restore_op_that_claims_half_a_billion_names():
    model = classifier()
    names = in_restore_function(model, "RestoreV2/tensor_names").attr["value"].tensor
    names.tensor_shape.dim[0].size = 2**29
    for node in model.meta_graphs[0].graph_def.node:
        if node.op == "StatefulPartitionedCall":  # so that `load` leaves the function alone
            node.attr["_disable_call_shape_inference"].b = True
    with pytest.raises(ValueError, match="tensor_names' claims more names"):
        freeze(model)


def test_a_name_that_is_no_utf8_gets_and_gives_suggestions():
    model = classifier()
    names = in_restore_function(model, "RestoreV2/tensor_names").attr["value"].tensor.string_val
    names[:] = [name + b"\xff" for name in names]
    with pytest.raises(ValueError, match=r"no entry '\w+/.*\\udcff'. Did you mean"):
        freeze(model)
    assert nearest_names("kernel", ["kernel\udcff", "bias"]) == ["kernel\udcff"]


@pytest.mark.parametrize(("op", "inputs"), [("Switch", ["x"]), ("Identity", []), ("Reshape", ["^x"])])
def test_edits_refuse_a_body_whose_node_lacks_inputs(op, inputs):
    choice = (
        "y If p x | Tcond=type: DT_BOOL; Tin=list { type: 1 }; Tout=list { type: 1 }; "
        "then_branch=func { name: 'f' }; else_branch=func { name: 'f' }"
    )
    graph_def = sketch(placeholder("x"), placeholder("p", [], "DT_BOOL"), choice)
    attrs = {"T": graphcore.AttrValue(type=1)}
    define(graph_def, "f", [{"name": "short", "op": op, "input": inputs, "attr": attrs}], "x")
    graph = graphcore.load(graph_def.SerializeToString())
    for edit in (transforms.inline_functions, lambda graph: transforms.fix_inputs(graph, {"p": True})):
        with pytest.raises(ValueError, match=r"In function 'f', node 'short': it has \d inputs"):
            edit(graph)


@pytest.mark.parametrize("stored", [np.array(b"\xff", object), np.array([b"", b""], object), np.array(1.5)])
def test_damaged_objects_in_a_checkpoint(stored):
    objects = "_CHECKPOINTABLE_OBJECT_GRAPH"

    class Damaged(Checkpoint):
        def dtype(self, name):
            return graphcore.as_dtype(stored.dtype) if name == objects else super().dtype(name)

        def shape(self, name, *part):
            return stored.shape if name == objects else super().shape(name, *part)

        def __contains__(self, name):
            return name == objects  # so that only the objects can say where a variable is

        def read(self, name, *part):
            return stored if name == objects else super().read(name, *part)

    model = classifier()
    model.meta_graphs[0].graph_def.node.add(name="restores_nothing", op="NoOp")
    model.meta_graphs[0].saver_def.restore_op_name = "restores_nothing"
    with pytest.raises(errors.DataLossError, match=f"{objects}.* is damaged"):
        freeze(model, Damaged(str(CLASSIFIER / "variables/variables")))


@pytest.mark.parametrize("stored", ["dtype: DT_INVALID", "dtype: DT_STRING", "dtype: DT_FLOAT"])
@pytest.mark.parametrize("content", ["", "tensor_content: 'abcd'"])
def test_a_constant_whose_tensor_has_another_dtype(stored, content):
    graph = loaded(f"c Const | dtype=type: DT_INT32; value=tensor {{ {stored} tensor_shape {{}} {content} }}")
    for read in (graphcore.read_constant, graphcore.get_static_value):
        with pytest.raises(ValueError, match="constant 'c': It is declared as int32"):
            read(graph.get_tensor_by_name("c:0"))


TO_INT = "DstT=type: DT_INT32"
SENSELESS_VALUES = {
    "text": [const("text", ["word", "word"]), f"v Cast text | SrcT=type: DT_STRING; {TO_INT}"],
    "no step": [
        const("zero", 0.0),
        f"hidden CheckNumericsV2 zero | {T}; message=s: ''",
        f"step Cast hidden | SrcT=type: DT_FLOAT; {TO_INT}",
        f"v Range step step step | {recorded([2])}",
    ],
    "no such axis": [
        const("one", [1]),
        const("seven", 7.0),
        f"hidden CheckNumericsV2 seven | {T}; message=s: ''",
        f"axis Cast hidden | SrcT=type: DT_FLOAT; {TO_INT}",
        f"v ConcatV2 one one axis | {INT}; N=i: 2; {recorded([2])}",
    ],
}
COSTLY_VALUES = {
    "range": [
        const("one", 1),
        const("far", 2e9),
        f"hidden CheckNumericsV2 far | {T}; message=s: ''",
        f"limit Cast hidden | SrcT=type: DT_FLOAT; {TO_INT}",
        f"v Range one limit one | {recorded([2])}",
    ],
    "fill": [
        const("zero", 0),
        const("sizes", [100_000, 100_000]),
        f"big Fill sizes zero | {INT}",
        f"rows Unpack big | {INT}; num=i: 100000",
        f"v Split zero rows | {INT}; num_split=i: 50000",
    ],
}


@pytest.mark.parametrize("kind", SENSELESS_VALUES)
def test_a_static_value_names_the_node_that_cannot_run(kind):
    with pytest.raises(ValueError, match="Cannot work out the value of 'v'"):
        graphcore.get_static_value(loaded(*SENSELESS_VALUES[kind]).get_tensor_by_name("v:0"))


@pytest.mark.parametrize("kind", ["text", *COSTLY_VALUES])
@capped
def test_pins_are_listed_whatever_they_read(kind):
    nodes = (SENSELESS_VALUES | COSTLY_VALUES)[kind]
    graph = loaded(placeholder("x", [None], "DT_INT32"), *nodes, f"y AddV2 x v | {INT}")
    with pytest.raises(transforms.PinnedSizeError, match=r"'y'.* it reads 'v:0' of shape \(2,\)"):
        transforms.resize_inputs(graph, {"x": [3]})


def test_a_function_that_uses_an_op_with_a_faulty_definition_can_be_looked_at():
    meta_graph = graphcore.MetaGraphDef(graph_def=sketch(placeholder("x")))
    meta_graph.meta_info_def.stripped_op_list.op.add(name="Own", attr=[{"name": "a", "type": "nonsense"}])
    define(meta_graph.graph_def, "f", [{"name": "own", "op": "Own"}], "x")
    assert graphcore.summarize(meta_graph.SerializeToString()).ops == {"Own": 1, "Placeholder": 1}


CHOICE = (
    "y If flag x | Tcond=type: DT_BOOL; Tin=list { type: DT_FLOAT }; Tout=list { type: DT_FLOAT }; "
    'then_branch=func { name: "f" }; else_branch=func { name: "f" }'
)


def with_attr(graph_def, name, kind, default):
    function = next(one for one in graph_def.library.function if one.signature.name == name)
    function.signature.attr.add(name="given", type=kind, default_value=default)
    function.node_def[0].attr["f" if kind == "func" else "T"].placeholder = "given"
    return graphcore.load(graph_def.SerializeToString())


@capped
def test_repair_passes_over_a_faulty_function_that_declares_attrs():
    faulty = function("f", ["v"], "n:y:0", ("n", "Neg", ["absent"], ""))
    graph_def = sketch(placeholder("x", [2]), FLAG, CHOICE, extra=library(faulty))
    assert wiring(transforms.repair(with_attr(graph_def, "f", "type", {"type": 1})))["y"] == "If flag x"


def test_a_function_that_only_a_default_names_is_kept():
    types = [attr(key, "list { type: DT_FLOAT }") for key in ("Tin", "Tout")]
    outer = function("outer", ["v"], "c:output:0", ("c", "PartitionedCall", ["v"], " ".join(types)))
    inner = function("inner", ["v"], "n:y:0", ("n", "Neg", ["v"], FLOAT))
    graph_def = sketch(placeholder("x", [2]), call("y", "outer", "x"), extra=library(outer, inner))
    part = transforms.cut(with_attr(graph_def, "outer", "func", {"func": {"name": "inner"}}), outputs=["y"])
    assert set(part.functions) == {"inner", "outer"}


@pytest.mark.parametrize("sizes", [[-5], [1] * 300])
@pytest.mark.parametrize("place", ["arg_attr", "_input_shapes", "handle_data"])
def test_an_invalid_shape_in_a_functions_header_is_unknown(place, sizes):
    graph_def, shape = sketch("a NoOp"), {"dim": [{"size": size} for size in sizes]}
    header = define(graph_def, "f", [], "x")
    if place == "handle_data":
        header.signature.input_arg[0].handle_data.add(dtype=1, shape=shape)
    else:
        listed = header.arg_attr[0].attr["_output_shapes"] if place == "arg_attr" else header.attr[place]
        listed.list.shape.add(**shape)
    assert graphcore.load(graph_def.SerializeToString()).functions["f"].outputs[0].shape.rank is None


def test_optimize_blames_the_graph_for_a_fault_in_the_branch_that_it_takes():
    product = function("f", ["v"], "m:product:0", ("m", "MatMul", ["v", "v"], FLOAT))
    with pytest.raises(ValueError, match="Cannot optimize: a branch that is always taken has a fault"):
        transforms.optimize(
            loaded(placeholder("x", [2]), const("flag", True), CHOICE, extra=library(product))
        )


@pytest.mark.parametrize("root", ["NextIteration", "Merge"])
def test_a_rewrite_that_turns_a_loop_into_a_cycle_is_refused(root):
    """The first match changes a shape. From then on the order is only mended, not made anew."""
    others = [f"n{i} NoOp" for i in range(100)]
    graph = loaded(placeholder("w", [2]), f"first Tanh w | {T}", placeholder("x", []), *LOOP, *others)

    def build(match):
        if match.op.type == "Tanh":
            return graphcore.reshape(match.op.inputs[0], [2, 1])
        return [graphcore.raw_ops.AddN(inputs=list(match.op.inputs)), None][: len(match.op.outputs)]

    with pytest.raises(ValueError, match="cycle"):
        transforms.rewrite(graph, op["Tanh", root](), build)


@pytest.mark.parametrize("sizes", [[2**62, 0, 2], [0] + [1] * 100])
def test_optimize_passes_over_a_value_that_no_array_can_hold(sizes):
    graph = loaded(placeholder("x", sizes, "DT_INT32"), f"y Mod x x | {INT}")
    assert transforms.optimize(graph)["y:0"].shape.as_list() == sizes


def test_a_signature_may_name_an_input_that_does_not_exist():
    graph = signed(loaded(placeholder("x", [2]), f"y Neg x | {T}"), ["x", "absent", "y:3"], ["y"])
    assert served_nodes(graph, ["serve"]) == ["y"]


def test_a_branch_that_is_taken_within_a_function_sharpens_the_shapes_of_its_callers():
    graph_def = sketch(placeholder("x", [2]), "y outer x")
    body = sketch(const("flag", True), CHOICE.replace(" flag ", " flag:output:0 ")).node
    define(graph_def, "f", sketch(f"n Neg x | {T}").node, "n:y:0")
    define(graph_def, "inner", body, "y:output:0")
    define(graph_def, "outer", sketch("c inner x").node, "c:y:0")
    graph = graphcore.load(graph_def.SerializeToString())
    assert graph["y:0"].shape.rank is None
    assert transforms.optimize(graph, skip="inlining")["y:0"].shape.as_list() == [2]

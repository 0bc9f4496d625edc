import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import T, const, loaded, placeholder, shape_text, sketch
from capped import capped

import graphcore
from graphcore import errors, make_ndarray, transforms
from graphcore.messages import MetaGraphDef, SavedModel

EXAMPLE = Path(__file__).parents[2] / "examples/classifier"
CHECKPOINTS = Path(__file__).parents[1] / "data/checkpoints"
PLAIN = CHECKPOINTS / "plain"
KERNEL = [[1, 2, 3], [4, 5, 6]]
READ = "read ReadVariableOp v | dtype=type: DT_FLOAT"
TABLE = "table HashTableV2 | key_dtype=type: DT_FLOAT; value_dtype=type: DT_FLOAT"
FIND = "found LookupTableFindV2 table x x | Tin=type: DT_FLOAT; Tout=type: DT_FLOAT"
FILL = "fill InitializeTableV2 table keys keys | Tkey=type: DT_FLOAT; Tval=type: DT_FLOAT"


def variable(name="v", op="VarHandleOp", shape=(2, 3), dtype="DT_FLOAT"):
    return f"{name} {op} | dtype=type: {dtype}; shape={shape_text(shape)}"


def restoring(name="v", entry="layer/kernel", part="", dtype="DT_FLOAT", scope="save", ref=False):
    assign = f"Assign {name} {scope}/r | T" if ref else f"AssignVariableOp {name} {scope}/r | dtype"
    return [
        const(f"{scope}/path", ""),
        const(f"{scope}/names", [entry]),
        const(f"{scope}/parts", [part]),
        f"{scope}/r RestoreV2 {scope}/path {scope}/names {scope}/parts | dtypes=list {{ type: {dtype} }}",
        f"{scope}/assign {assign}=type: {dtype}",
        f"{scope}/restore_all NoOp ^{scope}/assign",
    ]


def meta_graph(*nodes, restore_op="save/restore_all", init_op=None, signatures=None):
    meta = MetaGraphDef(graph_def=sketch(*nodes), saver_def={"restore_op_name": restore_op})
    meta.meta_info_def.tags.append("serve")
    if init_op:
        meta.collection_def["legacy_init_op"].node_list.value.append(init_op)
    for name, (inputs, outputs) in (signatures or {}).items():
        for infos, tensors in (("inputs", inputs), ("outputs", outputs)):
            for key, tensor in tensors.items():
                getattr(meta.signature_def[name], infos)[key].name = tensor
    return graphcore.load(meta.SerializeToString())


def frozen(*nodes, outputs="read", checkpoint=PLAIN):
    return transforms.freeze(loaded(*nodes), outputs, checkpoint=checkpoint)


def value_of(graph, name="v"):
    return make_ndarray(graph.get_operation_by_name(name).get_attr("value")).tolist()


def outline(graph):
    return {op.name: " ".join([op.type, *op.node_def.input]) for op in graph.get_operations()}


def test_a_saved_model():
    model = graphcore.load(EXAMPLE)
    before = model.as_graph_def()
    graph = transforms.freeze(model)
    operations = graph.get_operations()
    plain = {"Placeholder", "Const", "Identity", "MatMul", "BiasAdd", "ArgMax", "Softmax"}
    assert {op.type for op in operations} == plain
    assert not [op for op in operations if op.control_inputs]
    assert value_of(graph, "kernel") == [[1, -1], [0.5, 2], [-2, 0.25]]
    assert list(graph.signatures) == ["serving_default"]
    outputs = graph.signatures["serving_default"].outputs
    assert {key: info.name for key, info in outputs.items()} == {"label": "label:0", "scores": "scores:0"}
    assert graph.get_operation_by_name("scores").type == "Softmax"
    assert graph.get_tensor_by_name("scores:0").shape.as_list() == [None, 2]
    assert not graph.as_graph_def().library.function
    assert model.as_graph_def() == before
    assert outline(transforms.freeze(graph)) == outline(graph)


def test_the_recorded_shape_of_an_output_survives():
    model = graphcore.load(EXAMPLE)
    model.get_tensor_by_name(model.signatures["serving_default"].outputs["scores"].name).set_shape([7, 2])
    graph = pickle.loads(pickle.dumps(transforms.freeze(model)))
    assert graph.get_tensor_by_name("scores:0").shape == [7, 2]


def test_a_key_stands_for_its_tensor():
    model = graphcore.load(EXAMPLE)
    sized = transforms.resize_inputs(model, {"features": [1, 3]})
    assert sized.get_tensor_by_name("serving_default_features:0").shape == [1, 3]
    outputs = transforms.freeze(model, "scores").signatures["serving_default"].outputs
    assert outputs["scores"].name == model.signatures["serving_default"].outputs["scores"].name
    with pytest.raises(KeyError, match="Did you mean 'scores'"):
        transforms.freeze(model, "score")


@pytest.mark.parametrize(("op", "read"), [("VarHandleOp", READ), ("VariableV2", f"read Identity v | {T}")])
def test_a_variable_is_fixed_by_its_name_or_where_it_is_read(op, read):
    graph = loaded(variable(op=op), read, *restoring(ref=op == "VariableV2"))
    for name in ("v", "read"):
        assert (
            value_of(transforms.freeze(transforms.fix_inputs(graph, {name: KERNEL}), "read"), name) == KERNEL
        )
    with pytest.raises(ValueError, match=r"of shape \(2, 3\), to a value of shape \(\)"):
        transforms.fix_inputs(graph, {"v": 1.0})


def test_a_variable_is_fixed_inside_calls_too():
    model = graphcore.load(EXAMPLE)
    fixed = transforms.fix_inputs(model, {"kernel": np.ones([3, 2])})
    assert set(fixed.variables) == set(model.variables) - {"kernel"}
    assert value_of(transforms.freeze(fixed), "kernel") == [[1, 1]] * 3
    with pytest.raises(
        ValueError, match=r"variable 'calls': AssignAddVariableOp .* writes it for the outputs"
    ):
        transforms.fix_inputs(model, {"calls": 1})


def test_saved_objects_find_what_the_restore_op_misses(tmp_path):
    """Keras 3 saves models like this."""
    folder = shutil.copytree(EXAMPLE, tmp_path / "model")
    model = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    meta_graph = model.meta_graphs[0]
    meta_graph.graph_def.node.add(name="restores_nothing", op="NoOp")
    meta_graph.saver_def.restore_op_name = "restores_nothing"
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    expected = transforms.freeze(graphcore.load(EXAMPLE)).as_graph_def()
    assert transforms.freeze(graphcore.load(folder)).as_graph_def() == expected


def test_a_saved_cut_still_says_which_entry_is_meant(tmp_path):
    transforms.cut(meta_graph(variable(), READ, *restoring()), outputs="read").save(tmp_path / "cut.pbtxt")
    graph = graphcore.load(tmp_path / "cut.pbtxt")
    assert value_of(transforms.freeze(graph, "read", checkpoint=PLAIN)) == KERNEL
    assert "_graphcore_mark" in graphcore.read_graph_def(tmp_path / "cut.pbtxt").node[0].attr
    assert "_graphcore" not in f"{graph.as_graph_def()}{graph.get_operation_by_name('v').node_def}"


def test_the_restore_op_outlasts_edits_and_pickling():
    graph = meta_graph(variable(), READ, *restoring())
    edited = pickle.loads(pickle.dumps(transforms.cut(graph, outputs=["read:0"])))
    assert list(outline(edited)) == ["v", "read"]
    assert value_of(transforms.freeze(edited, "read", checkpoint=PLAIN)) == KERNEL


def test_a_ref_variable_in_a_loop_and_a_branch():
    nodes = [
        variable(op="VariableV2"),
        placeholder("p", [], "DT_BOOL"),
        f"switch RefSwitch v p | {T}",
        f'enter RefEnter switch:1 | {T}; frame_name=s: "loop"',
        f"read Exit enter | {T}",
    ]
    graph = frozen(*nodes, *restoring(ref=True))
    assert [op.type for op in graph.get_operations()] == ["Const", "Placeholder", "Switch", "Enter", "Exit"]
    assert value_of(graph) == KERNEL


def test_a_gather_in_a_loop_gets_its_axis_there():
    nodes = [
        variable(),
        placeholder("i", [], "DT_INT32"),
        'handle Enter v | T=type: DT_RESOURCE; frame_name=s: "loop"',
        'index Enter i | T=type: DT_INT32; frame_name=s: "loop"',
        "read ResourceGather handle index | dtype=type: DT_FLOAT; Tindices=type: DT_INT32",
    ]
    graph = frozen(*nodes, *restoring())
    assert outline(graph)["read"] == "GatherV2 handle index read/axis"
    assert outline(graph)["read/axis"] == "Const ^handle"
    assert graph.get_tensor_by_name("handle:0").dtype == graphcore.dtypes.float32


def branching(node):
    """An If whose branches both run this node, named n, on the handle h."""
    (inner,) = sketch(node).node
    library = f"""library {{ function {{ node_def {{ {inner} }} ret {{ key: "r" value: "a" }}
        signature {{ name: "Arm" input_arg {{ name: "h" type: DT_RESOURCE }}
            input_arg {{ name: "a" type: DT_FLOAT }}
            output_arg {{ name: "r" type: DT_FLOAT }} control_output: "n" }}
        control_ret {{ key: "n" value: "n" }} }} }}"""
    types = (
        "Tcond=type: DT_FLOAT; Tin=list { type: DT_RESOURCE type: DT_FLOAT }; Tout=list { type: DT_FLOAT }"
    )
    choice = f'y If x v x | {types}; then_branch=func {{ name: "Arm" }}; else_branch=func {{ name: "Arm" }}'
    return loaded(variable(), placeholder("x"), choice, "done NoOp ^y", *restoring(), extra=library)


def test_branches_take_values_in_place_of_handles():
    graph = transforms.freeze(
        branching("n ReadVariableOp h | dtype=type: DT_FLOAT"), ["y", "done"], None, PLAIN
    )
    (branch,) = graph.as_graph_def().library.function
    assert graph.get_operation_by_name("y").get_attr("then_branch").name == branch.signature.name
    assert [arg.type for arg in branch.signature.input_arg] == [graphcore.dtypes.float32] * 2
    assert not branch.node_def and not branch.control_ret and not branch.signature.control_output
    assert outline(graph)["done"] == "NoOp"


def test_a_write_in_a_branch_is_refused():
    graph = branching("n AssignAddVariableOp h a | dtype=type: DT_FLOAT")
    with pytest.raises(ValueError, match="write variable 'v', in AssignAddVariableOp node 'n'"):
        transforms.freeze(graph, "done", checkpoint=PLAIN)
    # Nothing reads the variable, so the write cannot show in the output.
    assert not transforms.freeze(graph, "y", checkpoint=PLAIN).as_graph_def().library.function[0].node_def


def test_only_control_edges_that_matter_stay():
    check = f'check CheckNumerics read | {T}; message=s: ""'
    nodes = [
        variable(),
        READ,
        check,
        "again" + READ[4:].replace("|", "^check |"),
        f"y Neg read ^read ^again | {T}",
    ]
    assert outline(frozen(*nodes, *restoring(), outputs="y"))["y"] == "Neg read ^check"


@pytest.mark.parametrize(
    ("prefix", "entry", "part", "dtype", "expected"),
    [
        ("sharded", "grid", "200 3 130,70:-", "DT_INT16", np.arange(390, 600).reshape(70, 3).tolist()),
        ("sharded", "grid", "200 3 129,2:-", "DT_INT16", [[387, 388, 389], [390, 391, 392]]),
        ("plain", "step", "", "DT_INT64", 2**40),
        ("plain", "layer/bias", "", "DT_BFLOAT16", [1.5, -2]),
        ("plain", "words", "", "DT_STRING", [b"caf\xc3\xa9", b"", b"a\0" * 100]),
        ("plain", "empty", "", "DT_FLOAT", []),
    ],
)
def test_parts_and_dtypes(prefix, entry, part, dtype, expected):
    nodes = [variable(shape=None, dtype=dtype), *restoring(entry=entry, part=part, dtype=dtype)]
    assert value_of(frozen(*nodes, outputs="v", checkpoint=CHECKPOINTS / prefix)) == expected


def test_without_a_restore_op_names_decide():
    assert value_of(frozen(variable("layer/kernel"), outputs="layer/kernel"), "layer/kernel") == KERNEL


def test_the_named_saver_decides_between_two():
    nodes = [variable(shape=None), READ, *restoring(entry="empty", scope="other"), *restoring()]
    assert value_of(transforms.freeze(meta_graph(*nodes), "read", checkpoint=PLAIN)) == KERNEL
    with pytest.raises(ValueError, match="different entries"):
        frozen(*nodes)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            [variable(), *restoring(entry="layer/kernal")],
            "no entry 'layer/kernal'. Did you mean 'layer/kernel'",
        ),
        ([variable(shape=[3, 2]), *restoring()], r"shape \(3, 2\), but 'layer/kernel' .* shape \(2, 3\)"),
        ([variable(shape=[]), *restoring(entry="step")], "it is float32 .* is int64"),
        ([variable(), variable("other"), *restoring("other")], "has no entry 'v'"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(nodes, message):
    with pytest.raises(ValueError, match=message):
        frozen(*nodes, READ)


def test_a_checkpoint_is_needed_only_for_variables():
    assert outline(transforms.freeze(loaded(const("c", 1.0), variable()), "c")) == {"c": "Const"}
    with pytest.raises(ValueError, match="need 'v', and no checkpoint"):
        frozen(variable(), READ, checkpoint=None)


def test_damaged_weights_are_refused(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "model")
    shard = folder / "variables/variables.data-00000-of-00001"
    shard.write_bytes(b"\xff" + shard.read_bytes()[1:])
    with pytest.raises(errors.DataLossError, match="checksum"):
        transforms.freeze(graphcore.load(folder))


def test_a_write_is_refused_with_a_cut_that_helps():
    nodes = [variable(), placeholder("x"), "add AssignAddVariableOp v x | dtype=type: DT_FLOAT"]
    graph = loaded(*nodes, READ.replace("|", "^add |"), f"y Mul read x ^add | {T}", *restoring())
    with pytest.raises(
        ValueError, match=r"write variable 'v', in AssignAddVariableOp node 'add'.*at 'read:0'\."
    ):
        transforms.freeze(graph, "y", checkpoint=PLAIN)
    rest = transforms.freeze(transforms.cut(graph, ["read:0"], ["y:0"]), "y", checkpoint=PLAIN)
    assert outline(rest) == {"x": "Placeholder", "read": "Placeholder", "y": "Mul read x"}


def test_no_cut_is_advised_that_loses_a_write_which_the_outputs_read():
    nodes = [variable(op="VariableV2"), placeholder("x"), f"sum AssignAdd v x | {T}", f"y Add sum v | {T}"]
    with pytest.raises(
        ValueError,
        match=r"write variable 'v', in AssignAdd node 'sum'\. To pass state [^.]*expose_state[^.]*\.$",
    ):
        frozen(*nodes, *restoring(ref=True), outputs="y")


def test_a_refused_write_names_the_likely_training_flag():
    flags = [placeholder(name, [], "DT_BOOL") for name in ("training", "unused")]
    nodes = [variable(op="VariableV2"), f"s RefSwitch v training | {T}", f"y AssignAdd s:1 v | {T}"]
    with pytest.raises(ValueError, match=r"chooses training: perhaps 'training:0'\.$"):
        frozen(*flags, *nodes, outputs="y")


@pytest.mark.parametrize(
    ("name", "reader", "is_frozen"),
    [
        ("seed_generator_state", "y Neg x ^step ^noise", True),
        ("seed_generator_state", "y Neg noise ^step", False),
        ("seed_generator_state", "y Neg x ^step ^check", False),
        ("calls", "y Neg x ^step", True),
    ],
)
def test_a_write_that_no_output_can_observe_goes(name, reader, is_frozen):
    nodes = [
        variable(name),
        placeholder("x"),
        placeholder("p", [], "DT_BOOL"),
        f"read ReadVariableOp {name} | dtype=type: DT_FLOAT",
        f"noise Exp read | {T}",
        "check Assert p noise | T=list { type: DT_FLOAT }",
        f"step AssignVariableOp {name} noise ^read | dtype=type: DT_FLOAT",
        f"{reader} | {T}",
        *restoring(name),
    ]
    if is_frozen:
        assert outline(frozen(*nodes, outputs="y")) == {"x": "Placeholder", "y": "Neg x"}
    else:
        with pytest.raises(ValueError, match=f"write variable '{name}'"):
            frozen(*nodes, outputs="y")


def test_a_write_through_another_handle_is_refused():
    twin = variable("twin") + '; shared_name=s: "v"'
    write = "write AssignAddVariableOp twin x | dtype=type: DT_FLOAT"
    with pytest.raises(ValueError, match="write variable 'v'"):
        frozen(variable(), twin, placeholder("x"), write, READ.replace("|", "^write |"), *restoring())


def test_a_variable_that_is_written_before_it_is_read_needs_no_value():
    nodes = [variable(), placeholder("x"), "write AssignVariableOp v x | dtype=type: DT_FLOAT"]
    graph = frozen(*nodes, READ.replace("|", "^write |"), checkpoint=None)
    assert outline(graph) == {"x": "Placeholder", "write": "Identity x", "read": "Identity write"}
    for outputs in (["read", "y"], ["write"]):  # The read may run alone, or the write is what is wanted.
        with pytest.raises(ValueError, match="write variable 'v'"):
            frozen(*nodes, READ, f"y Neg x ^write | {T}", outputs=outputs)


def test_a_write_inside_a_call_is_refused():
    with pytest.raises(ValueError, match="write variable 'calls', in AssignAddVariableOp"):
        transforms.freeze(graphcore.load(EXAMPLE), signature="count")


@pytest.mark.parametrize(
    "user", ["read Mystery v", "read Merge v other | T=type: DT_RESOURCE; N=i: 2"], ids=["unknown", "choice"]
)
def test_a_handle_that_cannot_be_followed_is_refused(user):
    with pytest.raises(ValueError, match=r"variable 'v' is needed as a variable by \w+ node 'read'"):
        frozen(variable(), variable("other"), user, "y Identity read | T=type: DT_RESOURCE", outputs="y")


def initialising(first):
    """The init op sets v, and draws `layer/kernel` at random, as a model's own initialisers would."""
    return [
        first,
        "set AssignVariableOp v first | dtype=type: DT_FLOAT",
        variable("layer/kernel"),
        const("sizes", [2, 3]),
        "noise RandomUniform sizes | T=type: DT_INT32; dtype=type: DT_FLOAT",
        "draw AssignVariableOp layer/kernel noise | dtype=type: DT_FLOAT",
        "init NoOp ^set ^draw",
        "weights ReadVariableOp layer/kernel | dtype=type: DT_FLOAT",
        *restoring()[:-1],
        *restoring("layer/kernel", scope="more"),
        "save/restore_all NoOp ^save/assign ^more/assign",
    ]


@pytest.mark.parametrize("value", [KERNEL, [[0, 0, 0]] * 2])
def test_a_variable_takes_the_value_that_the_init_op_sets(value):
    graph = meta_graph(variable(), READ, *initialising(const("first", value, "float32")), init_op="init")
    alone = transforms.freeze(graph, "read", checkpoint=PLAIN)
    assert (value_of(alone), alone.init_op) == (value, None)
    if value == KERNEL:
        assert (
            value_of(transforms.freeze(graph, ["read", "weights"], checkpoint=PLAIN), "layer/kernel")
            == KERNEL
        )
    else:
        with pytest.raises(ValueError, match="'set' changes it when the model is loaded"):
            transforms.freeze(graph, ["read", "weights"], checkpoint=PLAIN)


def test_a_variable_whose_value_only_running_can_tell_stays_a_variable(tmp_path):
    nodes = [variable(shape=[], dtype="DT_DOUBLE"), READ.replace("FLOAT", "DOUBLE"), "restore NoOp"]
    nodes += ["start Timestamp", "init AssignVariableOp v start | dtype=type: DT_DOUBLE"]
    graph = transforms.freeze(meta_graph(*nodes, restore_op="restore", init_op="init"), "read")
    graph.export_saved_model(tmp_path)
    again = graphcore.load(tmp_path)
    assert (again.init_op.name, again.variables["v"].value) == ("init", None)


@capped
def test_an_init_op_whose_constant_claims_four_gibibytes():
    value = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: {2**30} }} }} float_val: 1 }}"
    first = f"first Const | dtype=type: DT_FLOAT; value={value}"
    graph = meta_graph(variable(shape=None), READ, *initialising(first), init_op="init")
    with pytest.raises(ValueError, match="'set' changes it when the model is loaded"):
        transforms.freeze(graph, ["read", "weights"], checkpoint=PLAIN)


def test_a_table_brings_its_initialiser_and_no_other():
    nodes = [TABLE, placeholder("x", []), FIND, f"y Neg found | {T}", const("keys", [1.0])]
    other = [line.replace("table", "unused").replace("fill", "also") for line in (TABLE, FILL)]
    model = meta_graph(*nodes, FILL, *other, "init NoOp ^fill ^also", init_op="init")
    for graph in (transforms.freeze(model, "y"), transforms.cut(model, outputs="y")):
        assert [op.name for op in graph.init_op.control_inputs] == ["fill"]
        assert "unused" not in outline(graph)
    assert transforms.cut(model, "found", "y").init_op is None
    assert frozen(*nodes, FILL, outputs="y").init_op.name == "fill"
    with pytest.raises(ValueError, match=r"no node fills lookup table 'table'.*at 'found:0'"):
        frozen(*nodes, outputs="y")


def test_a_table_in_the_checkpoint_is_filled_by_a_new_init_op():
    types = "Tin=type: DT_FLOAT; Tout=type: DT_FLOAT"
    restore = [const("path", ""), const("names", ["t-keys", "t-values"]), const("parts", ["", ""])]
    restore += ["r RestoreV2 path names parts | dtypes=list { type: DT_FLOAT type: DT_FLOAT }"]
    restore += [f"save/restore_all LookupTableImportV2 table r r:1 | {types}"]
    model = meta_graph("table Mutable" + TABLE[6:], placeholder("x"), FIND, *restore)
    graph = transforms.freeze(model, "found", checkpoint={"t-keys": [1.0, 2.0], "t-values": [3.0, 4.0]})
    table, keys, values = (tensor.op.name for tensor in graph.init_op.inputs)
    assert (table, value_of(graph, keys), value_of(graph, values)) == ("table", [1, 2], [3, 4])


def test_inputs_become_placeholders_and_keys_become_names():
    nodes = [placeholder("raw", [4]), const("axis", 0), f"halves Split axis raw | {T}; num_split=i: 2"]
    nodes += [f"x Neg halves | {T}", f"sum Add x halves:1 | {T}", placeholder("unused")]
    inputs = {"a": "x:0", "b": "halves:1", "c": "unused:0"}
    outputs = {"sum": "sum:0", "x": "sum:0", "_top 5%": "sum:0"}
    graph = transforms.freeze(meta_graph(*nodes, signatures={"only": (inputs, outputs)}))
    signature = graph.signatures["only"]
    fed = {key: graph.get_tensor_by_name(info.name) for key, info in signature.inputs.items()}
    assert {key: tensor.op.type for key, tensor in fed.items()} == dict.fromkeys("abc", "Placeholder")
    assert graph.get_operation_by_name("sum").inputs == (fed["a"], fed["b"])
    assert "raw" not in outline(graph)
    named = {key: info.name for key, info in signature.outputs.items()}
    assert named == {"sum": "sum:0", "x": "x_1:0", "_top 5%": "output_top_5_:0"}


def test_outputs_and_signatures_must_exist():
    signatures = dict.fromkeys(["a", "b"], ({}, {"y": "logits:0"}))
    graph = meta_graph(const("logits", 1.0), signatures=signatures)
    with pytest.raises(ValueError, match="Its signatures are 'a', 'b'"):
        transforms.freeze(graph)
    with pytest.raises(KeyError, match="no signature 'c'"):
        transforms.freeze(graph, signature="c")
    with pytest.raises(KeyError, match="Did you mean 'logits'"):
        transforms.freeze(graph, "logit")
    with pytest.raises(ValueError, match="empty"):
        transforms.freeze(graph, [])


def test_an_init_op_that_may_set_a_variable_does_not_decide_its_value():
    """This one sets it only if no checkpoint has."""
    graph = meta_graph(
        variable(op="VariableV2"),
        *restoring(ref=True),
        f"read Identity v | {T}",
        "is_set IsVariableInitialized v | dtype=type: DT_FLOAT",
        f"gate RefSwitch v is_set | {T}",
        const("zeros", np.zeros((2, 3), np.float32)),
        f"set Assign gate zeros | {T}",
        f"either Merge set gate:1 | {T}; N=i: 2",
        "init NoOp ^either",
        init_op="init",
    )
    with pytest.raises(ValueError, match="the init op writes variable 'v', in Assign node 'set'"):
        transforms.freeze(graph, "read", checkpoint=PLAIN)


def test_an_output_that_is_a_reference_shows_the_writes_to_its_variable():
    nodes = placeholder("x", [2, 3]), f"add AssignAdd v x | {T}", f"y RefIdentity v ^add | {T}"
    graph = meta_graph(
        variable(op="VariableV2"), *restoring(ref=True), *nodes, signatures={"s": ({}, {"y": "y:0"})}
    )
    with pytest.raises(ValueError, match="the outputs write variable 'v'"):
        transforms.freeze(graph, checkpoint=PLAIN)
    with pytest.raises(ValueError, match="'add' writes it for the outputs"):
        transforms.fix_inputs(graph, {"v": KERNEL})

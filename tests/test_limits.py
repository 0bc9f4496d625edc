"""Small files that claim a great deal. docs/limits.md states each limit."""

import gzip
import os
import threading
from pathlib import Path

import pytest
from builders import INT, T, const, loaded, placeholder, shape_of, shape_text, sketch
from capped import MEMORY, capped
from functions import FLOAT, call_chain, define

import graphcore
from fuzz.wire import field
from graphcore import transforms
from graphcore.errors import InvalidArgumentError
from graphcore.patterns import explain, op
from graphcore.transforms import freeze, inline_functions

MILLION = 2**20


def load(graph_def):
    return graphcore.load(graph_def.SerializeToString())


def refused(reason):
    return pytest.raises(InvalidArgumentError, match=reason)


def asking_for(tensor):
    """A node `asks`, whose length is the first element of an int32 tensor of rank 1."""
    return [
        const(f"{tensor}/at", [0]),
        f"{tensor}/first Gather {tensor} {tensor}/at | Tparams=type: DT_INT32; Tindices=type: DT_INT32",
        f"{tensor}/asks RandomUniform {tensor}/first | {INT}; dtype=type: DT_FLOAT",
    ]


def repeating(name, sizes, value="int_val: 0", dtype="DT_INT32"):
    """A constant that repeats one element, and so is large in few bytes."""
    tensor = f"dtype: {dtype} tensor_{shape_text(sizes)} {value}"
    return f"{name} Const | dtype=type: {dtype}; value=tensor {{ {tensor} }}"


@capped
def test_deeply_nested_messages():
    value = b""
    for _ in range(5000):
        value = field(10, field(2, field(1, b"f") + field(2, value)))
    node = field(1, b"a") + field(2, b"NoOp") + field(5, field(1, b"_f") + field(2, value))
    text = 'node { name: "a" op: "NoOp" ' + 'attr { key: "_f" value { func { ' * 5000 + "} } }" * 5000 + "}"
    for content in (field(1, node), text.encode()):
        with pytest.raises(ValueError, match="nested more than 100 deep"):
            graphcore.load(content)


@capped
def test_deeply_nested_groups():
    with pytest.raises(ValueError, match="garbled"):
        graphcore.load(sketch("a NoOp").SerializeToString() + b"\x7b" * MILLION + b"\x7c" * MILLION)


@capped
def test_a_deep_graph_needs_little_stack():
    graph_def = sketch(const("n0", [7]), *asking_for("n100000"))
    link = sketch("link Cast | SrcT=type: DT_INT32; DstT=type: DT_INT32").node[0]
    for i in reversed(range(100_000)):
        graph_def.node.add(name=f"n{i + 1}", op=link.op, input=[f"n{i}"], attr=link.attr)
    slices = [placeholder("s0", [1], "DT_INT32"), const("zero", [0]), const("one", [1])]
    slices += [f"s{i + 1} StridedSlice s{i} zero one one | {INT}; Index=type: DT_INT32" for i in range(1200)]
    graph_def.MergeFrom(sketch(*slices, f"traced RandomUniform s1200 | {INT}; dtype=type: DT_FLOAT"))
    graph_def.MergeFrom(call_chain(300))
    graphs = []
    threading.stack_size(512 << 10)
    thread = threading.Thread(target=lambda: graphs.append(load(graph_def)))
    thread.start()
    thread.join()
    assert shape_of(graphs[0], "n100000/asks") == [7]
    assert shape_of(graphs[0], "traced") == [None]


@capped
def test_an_op_that_claims_two_billion_outputs():
    with refused("2000000000 outputs; the limit is 1048576"):
        loaded(placeholder("x"), f"parts Unpack x | {T}; num=i: 2000000000")
    with refused("no such output"):
        loaded("odd Unheard", f"y Identity odd:2000000000 | {T}")


@capped
def test_many_ops_with_many_outputs():
    with refused("tensors; the limit is"):
        loaded(placeholder("x"), *(f"parts{i} Unpack x | {T}; num=i: {MILLION - i}" for i in range(2000)))


@capped
def test_checking_many_ops_with_many_outputs():
    parts = [f"parts{i} Unpack x | {T}; num=i: {MILLION - i}" for i in range(2000)]
    faults = graphcore.check(sketch(placeholder("x"), *parts).SerializeToString())
    assert "claim more than" in faults[-1].message
    unknown = [line for i in range(2000) for line in (f"odd{i} Unheard", f"y{i} Neg odd{i}:1000000 | {T}")]
    with refused("tensors; the limit is"):
        graphcore.check(sketch(*unknown).SerializeToString())


@capped
def test_inlining_many_ops_with_many_outputs():
    graph_def = call_chain(0)
    body = ["odd Unheard"]  # so that `load` leaves the function alone
    for i in range(2000):
        body += [f"parts{i} Unpack x | {T}; num=i: {MILLION - i}", f"y{i} Neg parts{i}:output:0 | {T}"]
    graph_def.library.function[0].node_def.extend(sketch(*body).node)
    graph = load(graph_def)
    with pytest.raises(ValueError, match="functions would have more than"):
        inline_functions(graph)


@capped
def test_summarizing_a_node_with_a_million_outputs():
    graph = loaded(placeholder("x"), f"parts Unpack x | {T}; num=i: {MILLION}")
    assert len(graphcore.summarize(graph).outputs) == 1000


@capped
def test_many_outputs_of_high_rank():
    graph_def = call_chain(0)
    graph_def.node[0].CopyFrom(sketch(placeholder("x", [None] * 250)).node[0])
    function = graph_def.library.function[0]
    function.signature.attr.add(name="N", type="int", default_value={"i": MILLION})
    function.signature.output_arg[0].number_attr = "N"
    function.node_def.extend(sketch(f"parts Unpack x | {T}; num=i: {MILLION}").node)
    function.ret["y"] = "parts:output"
    graph_def.MergeFrom(sketch(*(f"again{i} f0 x" for i in range(10))))
    with refused("shapes would take more than"):
        load(graph_def)


@capped
def test_a_constant_that_claims_a_trillion_elements():
    value = "tensor { dtype: DT_INT32 tensor_shape { dim { size: 1000000000000 } } int_val: 7 }"
    graph = loaded(f"big Const | dtype=type: DT_INT32; value={value}", *asking_for("big"))
    assert shape_of(graph, "big") == [10**12]
    assert shape_of(graph, "big/asks") == [None]
    with pytest.raises(ValueError, match="the limit is"):
        graphcore.make_ndarray(graph.get_operation_by_name("big").get_attr("value"))


@pytest.mark.parametrize(("size", "expected"), [(2**22, 7), (2**22 + 1, None), (2**31 - 1, None)])
@capped
def test_a_huge_fill(size, expected):
    graph = loaded(
        const("size", [size]), const("seven", 7), f"big Fill size seven | {INT}", *asking_for("big")
    )
    assert shape_of(graph, "big/asks") == [expected]


@pytest.mark.parametrize("reader", [f"Sum x a | {T}", f"SpaceToBatchND any ones pairs | {T}", "FFTND z a a"])
def test_many_nodes_that_read_one_long_list_of_axes(reader):
    nodes = [placeholder("x", [2]), placeholder("any"), placeholder("z", [2], "DT_COMPLEX64")]
    nodes += [
        repeating("a", [MILLION]),
        repeating("ones", [MILLION], "int_val: 1"),
        repeating("pairs", [MILLION, 2]),
    ]
    with refused("takes too long"):
        loaded(*nodes, *(f"y{n} {reader}" for n in range(40)))


def test_many_stitches_of_one_long_list_of_indices():
    stitches = (f"y{n} DynamicStitch a x | {T}; N=i: 1" for n in range(40))
    graph = loaded(placeholder("x", [MILLION]), repeating("a", [MILLION]), *stitches)
    assert (shape_of(graph, "y0"), shape_of(graph, "y39")) == ([1], [None])


def test_many_restores_of_one_long_slice():
    slices = repeating("slices", [400], f'string_val: "{"0" * 100_000}1 -"', "DT_STRING")
    with refused("takes too long"):
        loaded(
            const("path", "p"),
            slices,
            f"y RestoreV2 path slices slices | dtypes=list {{ {'type: 1 ' * 400} }}",
        )


@capped
def test_many_large_fills():
    nodes = [line for i in range(500) for line in (f"f{i} Fill size seven | {INT}", *asking_for(f"f{i}"))]
    graph = loaded(const("size", [2**22]), const("seven", 7), *nodes)
    assert (shape_of(graph, "f0/asks"), shape_of(graph, "f499/asks")) == ([7], [None])


@pytest.mark.parametrize(
    "node",
    [
        f"y ConcatV2 x x zero | {T}; N=i: 2",
        f"y Tile x many | {T}; Tmultiples=type: DT_INT64",
        f"y Pad x padding | {T}; Tpaddings=type: DT_INT64",
        f"y Reshape x flat | {T}",
    ],
)
@capped
def test_sizes_that_overflow(node):
    sources = [placeholder("x", [2**62, 4]), const("zero", 0), const("flat", [-1])]
    with refused("does not fit in 64 bits"):
        loaded(*sources, const("many", [2**62, 1]), const("padding", [[2**62, 0], [0, 0]]), node)


@pytest.mark.parametrize("length", [1, 2, 150])
@capped
def test_recursive_functions(length):
    graph_def = call_chain(length, calls=2)
    for node in graph_def.library.function[length - 1].node_def:
        node.op = "f0"
    graph = load(graph_def)
    assert shape_of(graph, "y") is None
    assert graphcore.infer_shapes(graph)["y:0"] is None
    with pytest.raises(ValueError, match=r"recursive|calls itself"):
        inline_functions(graph)


@pytest.mark.parametrize(("length", "expected"), [(199, [2, 3]), (20_000, None)])
@capped
def test_a_chain_of_functions(length, expected):
    graph = load(call_chain(length))
    assert shape_of(graph, "y") == expected
    assert graphcore.infer_shapes(graph)["y:0"] == (expected and tuple(expected))
    assert shape_of(inline_functions(graph), "y") == [2, 3]


@capped
def test_calls_that_double_sixty_times():
    graph = load(call_chain(60, calls=2))
    assert shape_of(graph, "y") == [2, 3]
    assert graphcore.infer_shapes(graph)["y:0"] == (2, 3)
    for edit in (inline_functions, lambda graph: freeze(graph, "y")):
        with pytest.raises(ValueError, match="more nodes and edges"):
            edit(graph)


@pytest.mark.parametrize(("length", "calls"), [(60, 2), (5000, 1)])
@capped
def test_reports_on_functions_that_double_or_nest_deeply(length, calls):
    graph = load(call_chain(length, calls))
    assert [output.name for output in graphcore.summarize(graph).outputs] == ["y:0"]
    assert graphcore.check(graph) == []
    assert not graphcore.diff(graph, graph)
    assert graphcore.draw(graph)


def doubling_with(*nodes):
    """Calls that double sixty times. The last reads the value of x, so no call can be reused."""
    graph_def = call_chain(60, calls=2)
    reading = ["size Cast x | SrcT=type: DT_FLOAT; DstT=type: DT_INT32", const("flat", [-1])]
    reading += [f"sizes Reshape size:y:0 flat:output:0 | {INT}"]
    reading += [f"asks RandomUniform sizes:output:0 | {INT}; dtype=type: DT_FLOAT"]
    graph_def.library.function[-1].node_def.extend(sketch(*reading, *nodes).node)
    return graph_def


@pytest.mark.parametrize("burden", ["none", "inputs", "attrs", "ranks", "values"])
@capped
def test_calls_that_double_and_cannot_be_reused(burden):
    fills = [line for i in range(50) for line in (
        f"f{i} Fill wide:output:0 one:output:0 | {INT}",
        f"s{i} Sum f{i}:output:0 zero:output:0 | {INT}; keep_dims=b: true",
        f"a{i} RandomUniform s{i}:output:0 | {INT}; dtype=type: DT_FLOAT",
    )]  # fmt: skip
    nodes = {
        "none": [],
        "inputs": [f"sum AddN {'x ' * 50_000} | {T}; N=i: 50000"],
        "attrs": [
            placeholder("one", [1]),
            f"thin Squeeze one:output:0 | {T}; squeeze_dims=list {{ i: {[0] * 100_000} }}",
        ],
        "ranks": [placeholder(f"p{i}", [None] * 250) for i in range(50)],
        "values": [const("wide", [256]), const("one", 1), const("zero", 0), *fills],
    }[burden]
    graph = load(doubling_with(*nodes))
    assert shape_of(graph, "y") is None
    assert graphcore.infer_shapes(graph)["y:0"] in (None, (2, 3))


def nested_branches(length, branches=1):
    """Each function hands a variable to an If of the next, and the last one writes it."""
    choose = "If flag v flag | Tcond=type: DT_BOOL; Tin=list { type: [DT_RESOURCE, DT_BOOL] }; Tout=list { }"
    handle = "v VarHandleOp | dtype=type: DT_FLOAT; shape=shape { }"

    def step(name, level):
        callee = f'func {{ name: "f{level}" }}'
        return f"{name} {choose}; then_branch={callee}; else_branch={callee}"

    read = "y ReadVariableOp v ^n0 | dtype=type: DT_FLOAT"
    graph_def = sketch(placeholder("flag", [], "DT_BOOL"), handle, step("n0", 0), read)
    arguments = [{"name": "v", "type": "DT_RESOURCE"}, {"name": "flag", "type": "DT_BOOL"}]
    for level in range(length):
        body = [
            step(f"n{i}", level + 1).replace(" |", f" ^n{i - 1} |" if i else " |") for i in range(branches)
        ]
        if level == length - 1:
            body = [const("one", 1.0), "n0 AssignAddVariableOp v one:output:0 | dtype=type: DT_FLOAT"]
        nodes = sketch(*body).node
        graph_def.library.function.add(
            signature={
                "name": f"f{level}",
                "input_arg": arguments,
                "is_stateful": True,
                "control_output": ["end"],
            },
            node_def=nodes,
            control_ret={"end": nodes[-1].name},
        )
    return graph_def


@pytest.mark.parametrize(("length", "branches"), [(100, 1), (60, 2)])
@capped
def test_state_within_branches_that_nest_or_double(length, branches):
    assert not transforms.expose_state(load(nested_branches(length, branches)), outputs="y").variables


@capped
def test_state_within_too_many_branches():
    with pytest.raises(ValueError, match="nested more than 100 deep"):
        transforms.expose_state(load(nested_branches(3000)), outputs="y")


@capped
def test_state_within_too_many_switches():
    nodes = [placeholder("flag0", [], "DT_BOOL"), "v VarHandleOp | dtype=type: DT_FLOAT; shape=shape { }"]
    nodes += [f"flag{i + 1} Switch flag{i} flag{i} | T=type: DT_BOOL" for i in range(20_000)]
    nodes += ["one Cast flag20000 | SrcT=type: DT_BOOL; DstT=type: DT_FLOAT"]
    nodes += ["write AssignAddVariableOp v one | dtype=type: DT_FLOAT", f"y Neg one ^write | {T}"]
    with pytest.raises(ValueError, match="nested more than 1000 deep"):
        transforms.expose_state(loaded(*nodes), outputs="y")


@pytest.mark.parametrize(("length", "calls"), [(60, 2), (1200, 1)])
@capped
def test_edits_within_functions_that_double_or_nest_deeply(length, calls):
    graph = load(call_chain(length, calls))
    with graph.functions[f"f{length}"].edit() as body:
        body.inputs[0].replace_uses(graphcore.tanh(body.inputs[0]))
    graph = transforms.rewrite(graph, op.Tanh("x"), lambda match: graphcore.sin(match["x"]))
    assert len(graph.functions[f"f{length}"].find(type="Sin")) == 1
    assert "y" in transforms.optimize(graph, "y")


@pytest.mark.parametrize("job", ["nested shapes", "cost"])
@capped
def test_long_names_within_calls_that_double(job):
    graph_def, long = call_chain(16, calls=2), "n" * 60_000
    graph_def.node[-1].name = long
    graph_def.library.function[-1].node_def.extend(sketch(f"square Mul x x | {T}").node)
    graph_def.library.function[-1].ret["y"] = "square:z:0"
    graph = load(graph_def)
    with pytest.raises(ValueError, match="would take over 512 MiB"):
        dict(graphcore.cost(graph).nodes if job == "cost" else graphcore.infer_shapes(graph, nested=True))


@capped
def test_a_pattern_that_is_large_or_fits_in_many_ways():
    sums = [f"n{i + 2} AddV2 n{i} n{i + 1} | {T}" for i in range(300)]
    graph, pattern = loaded(placeholder("n0"), placeholder("n1"), *sums), op.Relu()
    for _ in range(127):
        pattern = op.AddV2(pattern, None)
    with pytest.raises(ValueError, match="257 parts; the limit is 256"):
        op.AddV2(pattern, None)
    for attempt in (lambda: graph.match(pattern), lambda: explain(pattern, graph["n300"])):
        with pytest.raises(ValueError, match="too many ways"):
            attempt()


@capped
def test_a_large_function_called_with_many_different_attrs():
    graph_def = sketch(placeholder("x", [2]), *(f"y{i} f x | n=i: {i}" for i in range(10_000)))
    body = [{"name": f"n{i}", "op": "NoOp"} for i in range(20_000)]
    define(graph_def, "f", body, "x").signature.attr.add(name="n", type="int")
    graph = load(graph_def)
    assert (shape_of(graph, "y0"), shape_of(graph, "y9999")) == ([2], None)


@capped
def test_a_definition_that_allows_a_million_dtypes():
    graph_def = call_chain(0)
    allowed, given = (
        {"list": {"type": [FLOAT + 1] * count + [FLOAT] * (MILLION - count)}} for count in (MILLION - 1, 0)
    )
    graph_def.library.function[0].signature.attr.add(
        name="T", type="list(type)", allowed_values=allowed, default_value=given
    )
    with refused("allows 1048576 values"):
        load(graph_def)


@capped
def test_a_gzip_bomb():
    with pytest.raises(ValueError, match="expands past the limit"):
        graphcore.load(gzip.compress(bytes(16 * MILLION)) * 4000)


@capped
def test_a_file_larger_than_memory(tmp_path):
    path = Path(tmp_path, "huge.pb")
    path.touch()
    os.truncate(path, MEMORY)
    with pytest.raises(MemoryError):
        graphcore.load(path)


@capped
def test_running_out_of_memory_changes_nothing():
    import resource

    graph = loaded(placeholder("x", [2]))
    before = graph.as_graph_def()
    large = call_chain(100)
    large.MergeFrom(
        sketch(placeholder("z"), f"parts Unpack z | {T}; num=i: 100000", *(f"n{i} NoOp" for i in range(9000)))
    )
    content, options = large.SerializeToString(), graphcore.ImportGraphDefOptions(prefix="more")
    failures = 0
    while graph.version == 1:
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (failures << 14), MEMORY))
        try:
            graph.import_graph_def(content, options)
        except MemoryError:
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
            failures += 1
            assert graph.as_graph_def() == before
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    assert failures
    assert shape_of(graph, "more/y") == [2, 3]

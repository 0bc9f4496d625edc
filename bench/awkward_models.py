"""Families of models that are large in one awkward way each.

Every model takes `x` and `flag`, and gives `y`.
"""

import functools
import struct
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from graphs import field

import graphcore as tf

FLOAT, INT, STRING, BOOL, RESOURCE = 1, 3, 7, 10, 20


@functools.cache
def attr(key: str, value: Any) -> bytes:
    """Spells an attr. The key decides whether an int is a dtype and whether a string names a function."""
    is_type = key[0] == "T" or key.endswith(("type", "types"))
    if key == "_output_shapes":
        spelled = {"list": {"shape": [shape(each) for each in value]}}
    elif key == "shape":
        spelled = {"shape": shape(value)}
    elif key == "value":
        spelled = {"tensor": {"dtype": value[0], "tensor_shape": shape(value[1]), "tensor_content": value[2]}}
    elif isinstance(value, tuple):
        spelled = {"list": {"type" if is_type else "s" if key == "_class" else "i": value}}
    elif isinstance(value, str):
        spelled = {"func": {"name": value}}
    else:
        spelled = {"type" if is_type else {bool: "b", int: "i", bytes: "s"}[type(value)]: value}
    return field(5, field(1, key.encode()) + field(2, tf.AttrValue(**spelled).SerializeToString()))


def shape(sizes: Iterable[int]) -> dict[str, Any]:
    return {"dim": [{"size": size} for size in sizes]}


class Model:
    """Collects serialised nodes and functions, and the rest of a meta graph."""

    def __init__(self) -> None:
        self.nodes: list[bytes] = []
        self.functions: list[bytes] = []
        self.meta = tf.MetaGraphDef(meta_info_def={"tags": ["serve"]})
        self.values: dict[str, Any] = {}

    def add(self, op: str, *inputs: str, name: str = "", device: str = "", **attrs: Any) -> str:
        name = name or f"n{len(self.nodes)}"
        texts = [(1, name), (2, op), *((3, each) for each in inputs), (4, device)]
        head = b"".join(field(number, text.encode()) for number, text in texts if text)
        self.nodes.append(head + b"".join(attr(key, value) for key, value in attrs.items()))
        return name

    def op(self, op: str, *inputs: str, **rest: Any) -> str:
        return self.add(op, *inputs, **{"T": FLOAT, **rest})

    def constant(self, number: float, *inputs: str, sizes: tuple[int, ...] = (), **rest: Any) -> str:
        dtype, code = (INT, "i") if isinstance(number, int) else (FLOAT, "f")
        content = struct.pack(code, number) * int(np.prod(sizes))
        return self.add("Const", *inputs, dtype=dtype, value=(dtype, sizes, content), **rest)

    def total(self, terms: list[str]) -> str:
        return self.op("AddN", *terms, N=len(terms))

    def variable(self, name: str) -> str:
        self.values[name] = np.full(4, len(self.values), "f")
        return self.add("VarHandleOp", name=name, dtype=FLOAT, shape=(4,), shared_name=name.encode())

    def call(self, function: str, *inputs: str) -> str:
        types = (FLOAT,) * len(inputs)
        return self.add("PartitionedCall", *inputs, Tin=types, Tout=types, f=function)

    def define(self, name: str, body: "Model", takes: list[int], gives: dict[str, int]) -> str:
        """The body reads its arguments as a0, a1 and so on."""
        inputs = [{"name": f"a{i}", "type": dtype} for i, dtype in enumerate(takes)]
        outputs = [{"name": f"r{i}", "type": dtype} for i, dtype in enumerate(gives.values())]
        signature = {"name": name, "input_arg": inputs, "output_arg": outputs}
        header = tf.FunctionDef(signature=signature, ret={f"r{i}": each for i, each in enumerate(gives)})
        self.functions.append(header.SerializeToString() + b"".join(field(3, node) for node in body.nodes))
        return name

    def unary(self, name: str, op: str = "Tanh") -> str:
        body = Model()
        return self.define(name, body, [FLOAT], {f"{body.op(op, 'a0')}:y:0": FLOAT})

    def serve(self, title: str, inputs: dict[str, str], outputs: dict[str, str]) -> None:
        signature = self.meta.signature_def[title]
        for side, names in [(signature.inputs, inputs), (signature.outputs, outputs)]:
            for key, name in names.items():
                side[key].name = name if ":" in name else f"{name}:0"


Family = Callable[[Model, int], str]
FAMILIES: dict[str, tuple[Family, int]] = {}  # Each has the smaller of its two sizes.


def family(size: int) -> Callable[[Family], Family]:
    return lambda build: FAMILIES.setdefault(build.__name__, (build, size))[0]


def write(name: str, size: int, folder: Path) -> None:
    """Writes a model of the family as a SavedModel."""
    model = Model()
    model.add("Placeholder", name="x", dtype=FLOAT, shape=(-1, 4))
    model.add("Placeholder", name="flag", dtype=BOOL, shape=())
    model.op("Identity", FAMILIES[name][0](model, size), name="y")
    if "serving_default" not in model.meta.signature_def:
        model.serve("serving_default", {"x": "x", "flag": "flag"}, {"y": "y"})
    graph_def = b"".join(field(1, node) for node in model.nodes)
    graph_def += field(2, b"".join(field(1, each) for each in model.functions))
    graph_def += tf.GraphDef(versions={"producer": 1205}).SerializeToString()
    for part in ("variables", "assets"):
        (folder / part).mkdir(parents=True)
    for asset in model.meta.asset_file_def:
        (folder / "assets" / asset.filename).write_text(asset.filename)
    meta_graph = model.meta.SerializeToString() + field(2, graph_def)
    (folder / "saved_model.pb").write_bytes(b"\x08\x01" + field(2, meta_graph))
    if model.values:
        tf.write_checkpoint(folder / "variables" / "variables", model.values)


def in_a_row(size: int, step: Callable[[str, int], str]) -> str:
    return functools.reduce(step, range(size), "x")


@family(1000)
def inputs_of_a_node(m: Model, size: int) -> str:
    return m.total([m.op("Mul", "x", m.constant(i + 2.0)) for i in range(size)])


@family(1000)
def outputs_of_a_node(m: Model, size: int) -> str:
    parts = m.op("Split", m.constant(0), "x", num_split=size)
    rows = [m.op("Identity", f"{parts}:{i}") for i in range(size)]
    return m.op("ConcatV2", *rows, m.constant(0), N=size)


@family(1000)
def control_edges(m: Model, size: int) -> str:
    waits = [f"^{m.op('CheckNumerics', 'x', message=b'%d' % i)}" for i in range(size)]
    group = m.add("NoOp", *waits)
    return m.total([m.op("Identity", "x", f"^{group}") for _ in range(size)])


@family(700)
def checks_in_a_row(m: Model, size: int) -> str:
    def step(x: str, _: int) -> str:
        check = m.add("Assert", "flag", x, T=(FLOAT,))
        return m.op("Tanh", m.op("Identity", x, f"^{check}"))

    return in_a_row(size, step)


@family(400)
def inputs_and_outputs(m: Model, size: int) -> str:
    inputs = {f"in{i}": m.add("Placeholder", dtype=FLOAT, shape=(-1, 4)) for i in range(size)}
    outputs = {f"out_{key}": m.op("Mul", "x", name) for key, name in inputs.items()}
    m.serve("serving_default", {"x": "x", "flag": "flag", **inputs}, {"y": "y", **outputs})
    return m.total(list(outputs.values()))


@family(200)
def signatures(m: Model, size: int) -> str:
    def step(x: str, i: int) -> str:
        x = m.op("Tanh", m.op("Sin", m.op("Cos", x)))
        m.serve(f"s{i}", {"x": "x"}, {"out": x})
        return x

    return in_a_row(size, step)


@family(200)
def signatures_that_feed_inner_tensors(m: Model, size: int) -> str:
    def step(x: str, i: int) -> str:
        m.serve(f"s{i}", {"x": x}, {f"out{i}": (y := m.op("Tanh", m.op("Sin", m.op("Cos", x))))})
        return y

    return in_a_row(size, step)


@family(300)
def functions(m: Model, size: int) -> str:
    return in_a_row(size, lambda x, i: m.call(m.unary(f"__inference_f_{i}"), x))


@family(15)
def deep_calls(m: Model, size: int) -> str:
    name = m.unary("f")
    for i in range(size):
        body, x = Model(), "a0"
        for _ in range(20):
            x = f"{body.op('Tanh', x)}:y:0"
        name = m.define(f"f{i}", body, [FLOAT], {f"{body.call(name, x)}:output:0": FLOAT})
    return m.call(name, "x")


@family(500)
def arguments_of_a_function(m: Model, size: int) -> str:
    body = Model()
    m.define("f", body, [FLOAT] * size, {f"{body.op('Tanh', f'a{i}')}:y:0": FLOAT for i in range(size)})
    call = m.call("f", *(m.op("Mul", "x", m.constant(i + 2.0)) for i in range(size)))
    return m.total([f"{call}:{i}" for i in range(size)])


@family(500)
def op_types(m: Model, size: int) -> str:
    return in_a_row(size, lambda x, i: m.add(m.unary(f"Op{i}"), x))


@family(1000)
def devices_and_colocation(m: Model, size: int) -> str:
    def step(x: str, i: int) -> str:
        placed = m.op("Tanh", x, device=f"/job:worker/task:{i}")
        return m.op("Identity", placed, _class=(f"loc:@{x}".encode(),))

    return in_a_row(size, step)


@family(500)
def collections(m: Model, size: int) -> str:
    def step(x: str, i: int) -> str:
        for key in (f"c{i}", "all"):
            m.meta.collection_def[key].node_list.value.append(f"{x}:0")
        return m.op("Tanh", x)

    return in_a_row(size, step)


@family(100)
def tables_and_assets(m: Model, size: int) -> str:
    key, default = m.add("AsString", "x", T=FLOAT), m.constant(0.0)
    found, fillers = [], []
    for i in range(size):
        path = m.add("Placeholder", dtype=STRING, shape=())
        m.meta.asset_file_def.add(filename=f"{i}.txt", tensor_info={"name": f"{path}:0"})
        table = m.add("HashTableV2", key_dtype=STRING, value_dtype=FLOAT, shared_name=b"t%d" % i)
        fillers.append(m.add("InitializeTableFromTextFileV2", table, path, key_index=0, value_index=1))
        found.append(m.add("LookupTableFindV2", table, key, default, Tin=STRING, Tout=FLOAT))
    init = m.add("NoOp", *(f"^{name}" for name in fillers))
    m.meta.collection_def["saved_model_main_op"].node_list.value.append(init)
    return m.total(found)


@family(200)
def variables(m: Model, size: int) -> str:
    def step(x: str, i: int) -> str:
        handle = m.variable(f"layer{i}/w")
        m.add("AssignVariableOp", handle, m.constant(0.0, sizes=(4,)), dtype=FLOAT)
        return m.op("Mul", x, m.add("ReadVariableOp", handle, dtype=FLOAT))

    return in_a_row(size, step)


@family(200)
def variables_of_one_call(m: Model, size: int) -> str:
    body, x, types = Model(), "a0", (FLOAT, *[RESOURCE] * size)
    for i in range(size):
        x = body.op("Mul", x, f"{body.add('ReadVariableOp', f'a{i + 1}', dtype=FLOAT)}:value:0") + ":z:0"
    handles = [m.variable(f"w{i}") for i in range(size)]
    f = m.define("f", body, list(types), {x: FLOAT})
    return m.add("StatefulPartitionedCall", "x", *handles, Tin=types, Tout=(FLOAT,), f=f)


def _update(m: Model, x: str, handle: str) -> str:
    write = m.add("AssignAddVariableOp", handle, m.op("Sum", x, m.constant(0)), dtype=FLOAT)
    return m.op("Mul", x, m.add("ReadVariableOp", handle, f"^{write}", dtype=FLOAT))


@family(100)
def written_variables(m: Model, size: int) -> str:
    return in_a_row(size, lambda x, i: _update(m, x, m.variable(f"w{i}")))


@family(300)
def writes_of_one_variable(m: Model, size: int) -> str:
    handle = m.variable("w")
    return in_a_row(size, lambda x, _: _update(m, x, handle))


@family(200)
def partitions(m: Model, size: int) -> str:
    parts = [m.add("VariableV2", name=f"w/part_{i}", dtype=FLOAT, shape=(1, 4)) for i in range(size)]
    m.values["w"] = np.ones((size, 4), "f")
    whole = m.op("ConcatV2", *parts, m.constant(0), N=size)
    return m.op("MatMul", "x", whole, transpose_b=True)


@family(1000)
def deep_scopes(m: Model, size: int) -> str:
    return in_a_row(size, lambda x, i: m.op("Tanh", x, name="a/" * (i % 80) + f"block_{i}/b/c/Tanh"))


@family(3000)
def long_names(m: Model, size: int) -> str:
    return in_a_row(20, lambda x, i: m.op("Tanh", x, name="a_1/" * (size // 4) + f"n{i}"))


def _functional_loop(m: Model, i: int) -> dict[str, Any]:
    cond, body = Model(), Model()
    test = cond.op("Less", "a0", f"{cond.constant(3)}:output:0", T=INT)
    count = body.op("AddV2", "a0", f"{body.constant(1)}:output:0", T=INT)
    gives = {f"{count}:z:0": INT, f"{body.op('Tanh', 'a1')}:y:0": FLOAT}
    return {
        "T": (INT, FLOAT),
        "cond": m.define(f"cond_{i}", cond, [INT, FLOAT], {f"{test}:z:0": BOOL}),
        "body": m.define(f"body_{i}", body, [INT, FLOAT], gives),
    }


@family(100)
def functional_loops(m: Model, size: int) -> str:
    return in_a_row(size, lambda x, i: m.add("While", m.constant(0), x, **_functional_loop(m, i)) + ":1")


@family(200)
def functional_branches(m: Model, size: int) -> str:
    def step(x: str, i: int) -> str:
        sides = {"then_branch": m.unary(f"yes_{i}"), "else_branch": m.unary(f"no_{i}", "Sin")}
        return m.add("If", "flag", x, Tcond=BOOL, Tin=(FLOAT,), Tout=(FLOAT,), **sides)

    return in_a_row(size, step)


@family(9)
def nested_functional_branches(m: Model, size: int) -> str:
    def branch(body: Model, flag: str, x: str, inner: str) -> str:
        sides = {"then_branch": inner, "else_branch": "same"}
        return body.add("If", flag, x, flag, Tcond=BOOL, Tin=(FLOAT, BOOL), Tout=(FLOAT,), **sides)

    name = m.define("same", Model(), [FLOAT, BOOL], {"a0": FLOAT})
    for i in range(size):
        body, x = Model(), "a0"
        for _ in range(40):
            x = f"{body.op('Tanh', x)}:y:0"
        name = m.define(f"f{i}", body, [FLOAT, BOOL], {f"{branch(body, 'a1', x, name)}:output:0": FLOAT})
    return branch(m, "flag", "x", name)


def _open_loop(m: Model, i: int, values: list[str], pivot: list[str]) -> list[str]:
    """Starts a Switch/Merge loop of three trips, and gives the values inside it."""
    frame, merges = b"loop%d" % i, []
    for k, value in enumerate([m.constant(0, *pivot), *values]):
        dtype = FLOAT if k else INT
        enter = m.op("Enter", value, T=dtype, frame_name=frame)
        merges.append((m.op("Merge", enter, f"loop{i}/next{k}", T=dtype, N=2), dtype))
    go = m.add("LoopCond", m.op("Less", merges[0][0], m.constant(3, f"^{merges[0][0]}"), T=INT))
    switches = [m.op("Switch", one, go, T=t, name=f"loop{i}/switch{k}") for k, (one, t) in enumerate(merges)]
    count = m.op("Identity", f"{switches[0]}:1", T=INT)
    following = m.op("AddV2", count, m.constant(1, f"^{count}"), T=INT)
    m.op("NextIteration", following, T=INT, name=f"loop{i}/next0")
    return [m.op("Tanh", f"{switch}:1") for switch in switches[1:]]


def _close_loop(m: Model, i: int, values: list[str]) -> list[str]:
    for k, value in enumerate(values, 1):
        m.op("NextIteration", value, name=f"loop{i}/next{k}")
    return [m.op("Exit", f"loop{i}/switch{k + 1}") for k in range(len(values))]


@family(100)
def loops(m: Model, size: int) -> str:
    def step(x: str, i: int) -> str:
        return _close_loop(m, i, _open_loop(m, i, [x], []))[0]

    last = in_a_row(size, step)
    m.serve("other", {"x": "x"}, {"out": last})
    return last


@family(60)
def nested_loops(m: Model, size: int) -> str:
    values = ["x"]
    for i in range(size):
        values = _open_loop(m, i, values, [f"^{values[0]}"])
    for i in reversed(range(size)):
        values = _close_loop(m, i, values)
    m.serve("other", {"x": "x"}, {"out": values[0]})
    return values[0]


@family(300)
def values_of_one_loop(m: Model, size: int) -> str:
    """Each value moves on by one place in each trip."""
    values = _open_loop(m, 0, ["x"] * size, [])
    last = _close_loop(m, 0, values[1:] + values[:1])[0]
    m.serve("other", {"x": "x"}, {"out": last})
    return last


@family(400)
def branches(m: Model, size: int) -> str:
    def step(x: str, _: int) -> str:
        switch = m.op("Switch", x, "flag")
        return m.op("Merge", m.op("Sin", switch), m.op("Tanh", f"{switch}:1"), N=2)

    return in_a_row(size, step)


@family(300)
def nested_branches(m: Model, size: int) -> str:
    x, switches = "x", []
    axes = m.add("Const", dtype=INT, value=(INT, (2,), struct.pack("2i", 0, 1)))
    for i in range(size):
        test = m.op("Less", m.op("Sum", x, axes), m.constant(i + 0.5))
        switches.append(m.op("Switch", x, test))
        x = m.op("Tanh", f"{switches[-1]}:1")
    return functools.reduce(lambda y, switch: m.op("Merge", switch, y, N=2), reversed(switches), x)


@family(2000)
def reversed_order(m: Model, size: int) -> str:
    last = in_a_row(size, lambda x, _: m.op("Tanh", x))
    m.nodes.reverse()
    return last


@family(2000)
def identities_with_recorded_shapes(m: Model, size: int) -> str:
    return in_a_row(size, lambda x, _: m.op("Identity", x, _output_shapes=((-1, 4),)))


@family(200)
def layers_with_equal_constants(m: Model, size: int) -> str:
    def step(x: str, _: int) -> str:
        product = m.op("MatMul", x, m.constant(0.5, sizes=(4, 4)))
        return m.op("Relu", m.op("AddV2", product, m.constant(0.25, sizes=(4,))))

    return in_a_row(size, step)


@family(200)
def arithmetic_on_constants(m: Model, size: int) -> str:
    total = functools.reduce(lambda y, _: m.op("AddV2", y, m.constant(1.0)), range(size), m.constant(0.0))
    return m.op("Mul", in_a_row(size, lambda x, i: m.op("AddV2", x, m.constant(i + 0.5))), total)


@family(300)
def computed_shapes(m: Model, size: int) -> str:
    return in_a_row(size, lambda x, _: m.op("Reshape", m.op("Tanh", x), m.op("Shape", x)))


@family(100)
def fixed_sizes(m: Model, size: int) -> str:
    sizes = (INT, (2,), struct.pack("2i", 8, 4))
    return in_a_row(
        size, lambda x, _: m.op("Reshape", m.op("Tanh", x), m.add("Const", dtype=INT, value=sizes))
    )


@family(40)
def training_layers_with_channels_first(m: Model, size: int) -> str:
    x = m.op("Reshape", "x", m.add("Const", dtype=INT, value=(INT, (4,), struct.pack("4i", -1, 4, 1, 1))))
    for i in range(size):
        window = {"strides": (1, 1, 1, 1), "padding": b"SAME", "data_format": b"NCHW"}
        conv = m.op("Conv2D", x, m.constant(i + 0.5, sizes=(1, 1, 4, 4)), **window)
        terms = [m.constant(i + 1.5, sizes=(4,)) for _ in range(4)]
        x = m.op("AddV2", x, m.op("FusedBatchNorm", conv, *terms, data_format=b"NCHW", is_training=False))
    return x


@family(100)
def fixed_sizes_side_by_side(m: Model, size: int) -> str:
    sizes = [m.add("Const", dtype=INT, value=(INT, (2,), struct.pack("2i", 8, 4))) for _ in range(size)]
    return m.total([m.op("Reshape", m.op("Tanh", "x"), each) for each in sizes])


@family(60)
def dropouts(m: Model, size: int) -> str:
    def step(x: str, i: int) -> str:
        noise = m.add("RandomUniform", m.op("Shape", x), T=INT, dtype=FLOAT, name=f"dropout_{i}/noise")
        kept = m.op("GreaterEqual", noise, m.constant(0.5))
        return m.op("SelectV2", kept, m.op("Mul", x, m.constant(2.0)), m.constant(0.0))

    return in_a_row(size, step)


@family(500)
def unknown_ops(m: Model, size: int) -> str:
    return in_a_row(size, lambda x, i: m.op("Tanh", m.add(f"Custom{i}", x, **{f"size{i}": i})))


@family(200)
def open_sizes(m: Model, size: int) -> str:
    def step(x: str, _: int) -> str:
        more = m.add("Placeholder", dtype=FLOAT, shape=(-1, 4))
        return m.op("Tanh", m.op("ConcatV2", x, more, m.constant(0), N=2))

    return in_a_row(size, step)


@family(200)
def pushes_onto_a_list(m: Model, size: int) -> str:
    sizes = m.op("Shape", "x")
    items = m.add("EmptyTensorList", sizes, m.constant(-1), element_dtype=FLOAT, shape_type=INT)
    for _ in range(size):
        items = m.add("TensorListPushBack", items, m.op("Tanh", "x"), element_dtype=FLOAT)
    return m.add("TensorListStack", items, sizes, element_dtype=FLOAT)


@family(300)
def calls_of_one_function(m: Model, size: int) -> str:
    body = Model()
    inner = m.define("f", body, [FLOAT], {f"{body.call(m.unary('g'), 'a0')}:output:0": FLOAT})
    return in_a_row(size, lambda x, _: m.call(inner, x))


@family(100)
def signatures_with_their_own_state(m: Model, size: int) -> str:
    ends = [_update(m, "x", m.variable(f"w{i}")) for i in range(size)]
    for i, end in enumerate(ends):
        m.serve(f"s{i}", {"x": "x"}, {"out": end})
    return ends[0]


@family(100)
def savers(m: Model, size: int) -> str:
    """Each variable has a saver and an init op of its own, as after a merge."""

    def text(content: str, *sizes: int) -> str:
        return m.add("Const", dtype=STRING, value=(STRING, sizes, bytes([len(content)]) + content.encode()))

    def step(x: str, i: int) -> str:
        handle = m.variable(f"w{i}")
        stored = m.add("RestoreV2", text("model"), text(handle, 1), text("", 1), dtypes=(FLOAT,))
        m.add("NoOp", f"^{m.add('AssignVariableOp', handle, stored, dtype=FLOAT)}", name=f"s{i}/restore_all")
        table = m.add("HashTableV2", key_dtype=STRING, value_dtype=FLOAT, shared_name=b"t%d" % i)
        fill = m.add(
            "LookupTableImportV2", table, text("a", 1), m.constant(1.0, sizes=(1,)), Tin=STRING, Tout=FLOAT
        )
        m.add("NoOp", f"^{fill}")
        x = m.add("LookupTableFindV2", table, m.op("AsString", x), m.constant(0.0), Tin=STRING, Tout=FLOAT)
        return m.op("Mul", x, m.add("ReadVariableOp", handle, dtype=FLOAT))

    return in_a_row(size, step)

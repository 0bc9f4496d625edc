"""Nothing that a graph keeps between edits may show in a result.

One graph lives through random edits, in blocks, among queries and edits that are undone. Its twin makes only
the edits that stay, one at a time, each on a new clone. The two must agree, and with a fresh load.

A rare seed differs harmlessly, though none of these: a helper node has another name, or an edit drops more
recorded shapes since inference once asked for the value of a tensor whose shape is known.
"""

import pickle
from contextlib import contextmanager, nullcontext, suppress
from random import Random

import numpy as np
import pytest
from builders import INT, T, const, loaded, placeholder, sketch
from edited import BRANCHES, FLAG, FLOAT, LOOP, attr, call, function, library, signed

import graphcore as gc
from fuzz.verifying import require_sound
from graphcore import raw_ops

REFUSALS = (ValueError, TypeError, gc.errors.OpError)
NAMES = ["a", "b", "v", "w", "s/a", "s/b", "s", "new", "new_1", "Neg", "Neg_1"]
VALUES = [0, 1, [2, -1], [-1, 4], [4, 2], np.ones([4, 4], "f"), np.ones([2, 4], "f"), 0.5]
ATTRS = {
    "Placeholder": [("shape", shape) for shape in ([None, 4], [2, 4], [6, 4], [], None)],
    "Split": [("num_split", count) for count in (1, 2, 4)],
    "VarHandleOp": [("shared_name", name) for name in ("", "v", "w", "new")] + [("shape", [None, 4])],
    "MatMul": [("transpose_b", True), ("transpose_b", False)],
    "PartitionedCall": [("f", gc.NameAttrList(name="f"))],
}
BUILDERS = [
    lambda x, y: raw_ops.Identity(input=x),
    lambda x, y: raw_ops.IdentityN(input=[x, y])[0],
    lambda x, y: raw_ops.Neg(x=x),
    lambda x, y: raw_ops.Neg(x=x, name="a"),
    lambda x, y: raw_ops.AddV2(x=x, y=y),
    lambda x, y: raw_ops.ConcatV2(values=[x, x], axis=0),
    lambda x, y: raw_ops.Reshape(tensor=x, shape=raw_ops.Shape(input=y)),
    lambda x, y: raw_ops.Fill(dims=raw_ops.Shape(input=y), value=gc.constant(1, x.dtype)),
]


def variable(name, shared_name):
    shape = "shape { dim { size: 2 } dim { size: 4 } }"
    return f'{name} VarHandleOp | dtype=type: DT_FLOAT; shape={shape}; shared_name=s: "{shared_name}"'


def functions(is_traced):
    floats = " ".join(attr(key, "list { type: DT_FLOAT }") for key in ("Tin", "Tout"))
    branches = attr("then_branch", 'func { name: "f" }') + attr("else_branch", 'func { name: "f" }')
    traced = attr("_input_shapes", "list { shape { dim { size: -1 } dim { size: 4 } } shape {} }")
    traced = traced if is_traced else ""
    bodies = [
        function(
            *("f", ["v"], "r:output:0", ("n", "Neg", ["v"], FLOAT), ("i", "Identity", ["n:y:0"], FLOAT)),
            *(("s", "Shape", ["v"], FLOAT), ("r", "Reshape", ["i:output:0", "s:output:0"], FLOAT)),
            ("odd", "Neg", ["v"], FLOAT),
        ),
        function(
            "g",
            ["v"],
            "e:y:0",
            ("c", "f", ["n:y:0"], ""),
            ("e", "Exp", ["c:out:0"], FLOAT),
            ("n", "Neg", ["v"], FLOAT),
        ),
        function(
            *("h", ["v", "flag"], "k:out:0", ("k", "g", ["c:output:0"], "")),
            ("c", "If", ["flag", "v"], floats + branches + attr("Tcond", "type: DT_BOOL")),
        ),
    ]
    return library(*(body.replace("ret {", traced + " ret {") for body in bodies))


def model(has_loops, is_traced=False):
    graph = loaded(
        *(placeholder("x", [2, 4]), placeholder("rate", []), FLAG, const("w", np.ones([4, 4], "f"))),
        *(
            placeholder("odd_input", [1]),
            f"odd Neg odd_input | {T}",
            const("axis", 0),
            const("rows", [-1, 4]),
        ),
        *(variable("v", "v"), variable("s/v", ""), "read ReadVariableOp v | dtype=type: DT_FLOAT"),
        *(
            f"a MatMul x w | {T}",
            f's/split Split axis a | {T}; num_split=i: 2; _class=list {{ s: "loc:@w" }}',
        ),
        *(f"sizes Identity rows | {INT}", f"r Reshape s/split:1 sizes | {T}", f"b AddV2 r read ^axis | {T}"),
        *(call("c", "g", "b"), call("d", "h", "x", "flag"), f"out Relu c | {T}"),
        *((*LOOP, *BRANCHES, f"more_yes Tanh yes | {T}", f"after Neg exit | {T}") if has_loops else ()),
        extra=functions(is_traced),
    )
    if is_traced:
        graph = gc.load(graph.as_graph_def(add_shapes=True).SerializeToString())
    graph["v"].set_value(np.full([2, 4], 1, "f"))
    graph["s/v"].set_value(np.full([2, 4], 2, "f"))
    graph.add_to_collection("kept", graph["b:0"])
    return signed(graph, ["x"], ["out", "r"])


PART = placeholder("p"), const("k", 2.0), f"s Mul p k | {T}", variable("w", "v")
PARTS = [
    sketch(*PART),
    sketch(PART[0], f"x Neg p | {T}", *LOOP, f"s Neg exit | {T}"),
    sketch(*PART, "bad Neg p", producer=5),
]


class Draw(Random):
    """It picks by name, so that twins get the same nodes. Those named `odd` are kept for `unsound`."""

    def __init__(self, graph, seed):
        super().__init__(seed)
        self.graph = graph

    def op(self, types=None):
        ops = [op for op in self.graph.find(type=types) if not op.name.startswith("odd")]
        if not ops:
            raise ValueError("There is no such node.")
        return self.choice(sorted(ops, key=lambda op: op.name))

    def tensor(self, dtype=None):
        for _ in range(20):
            if tensors := [one for one in self.op().outputs if dtype in (None, one.dtype)]:
                return self.choice(tensors)
        raise ValueError("There is no such tensor.")


def replace(draw):
    old = draw.tensor()
    old.replace_uses(draw.tensor(old.dtype))


def set_input(draw):
    op = draw.op()
    index = draw.randrange(len(op.inputs))
    op.set_input(index, draw.tensor(op.inputs[index].dtype) if draw.random() < 0.7 else draw.choice(VALUES))


def wrap(draw):
    old = draw.tensor()
    old.replace_uses(draw.choice(BUILDERS)(old, draw.tensor()))


def swap(draw):
    op = draw.op(["Neg", "Relu", "Exp", "Identity", "AddV2", "Tanh"])
    op.outputs[0].replace_uses(draw.choice(BUILDERS)(op.inputs[0], op.inputs[-1]))
    op.remove()


def set_attr(draw):
    op = draw.op(ATTRS)
    op.set_attr(*draw.choice(ATTRS[op.type]))


def colocate(draw):
    with draw.graph.colocate_with(draw.op()):
        raw_ops.NoOp()


def add_variable(draw):
    if draw.graph._root is draw.graph:
        gc.Variable(np.zeros([2, 4], "f"), name=draw.choice(NAMES)).op.set_value(
            np.full([2, 4], draw.randrange(9))
        )


def merge(draw):
    old = draw.tensor(gc.float32)
    options = gc.ImportGraphDefOptions(
        input_map={"p:0": old}, return_tensors=["s:0"], uniquify_names=True, prefix=draw.choice(["", "s"])
    )
    old.replace_uses(draw.graph.import_graph_def(draw.choice(PARTS), options).return_tensors[0])


def branch(draw):
    old = draw.tensor(gc.float32)
    no, yes = raw_ops.Switch(data=old, pred=draw.tensor(gc.bool))
    old.replace_uses(raw_ops.Merge(inputs=[raw_ops.Neg(x=no), raw_ops.Identity(input=yes)])[0])


def unbranch(draw):
    op = draw.op(["Merge", "Exit", "Switch"])
    for tensor in op.outputs:
        if tensor.consumers():
            tensor.replace_uses(draw.tensor(tensor.dtype))
    op.remove()


def switch_again(draw):
    old = draw.op("Switch")
    for before, after in zip(
        old.outputs, raw_ops.Switch(data=old.inputs[0], pred=old.inputs[1]), strict=True
    ):
        before.replace_uses(after)
    old.remove()


def enter_again(draw):
    old = draw.op("Enter")
    old.outputs[0].replace_uses(
        raw_ops.Enter(data=old.inputs[0], **{key: old.attrs[key] for key in ("frame_name", "is_constant")})
    )
    old.remove()


EDITS = {
    **{edit.__name__: edit for edit in (replace, set_input, wrap, swap, set_attr, colocate, add_variable)},
    **{edit.__name__: edit for edit in (merge, branch, unbranch, switch_again, enter_again)},
    "fix": lambda draw: draw.tensor(gc.float32).replace_uses(np.ones([2, 4], "f")),
    "controls": lambda draw: draw.op().set_control_inputs([draw.op() for _ in range(draw.randrange(3))]),
    "add_control": lambda draw: draw.op()._add_control_input(draw.op()),
    "class": lambda draw: draw.op().set_attr("_class", [f"loc:@{draw.op().name}"]),
    "value": lambda draw: draw.op(["Const", "VarHandleOp"]).set_value(draw.choice(VALUES)),
    "rename": lambda draw: draw.op().rename(draw.choice(NAMES)),
    "rename_state": lambda draw: draw.op("VarHandleOp").rename(draw.choice(NAMES)),
    "bypass": lambda draw: draw.op().bypass(),
    "remove": lambda draw: draw.op().remove(),
    "collect": lambda draw: draw.graph._root.add_to_collection(
        "kept", Draw(draw.graph._root, draw.random()).op()
    ),
}
FRAME_EDITS = ["unbranch", "switch_again", "enter_again", "branch", "fix", "swap", "merge", "add_control"]


class Undone(Exception):
    pass


def random_edit(random, kinds):
    return (
        random.choice([None, None, None, None, "f", "g", "h"]),
        random.choice(kinds),
        random.getrandbits(30),
    )


def apply(graph, edit):
    """Tells whether the edit was made."""
    where, kind, seed = edit
    part = graph if where is None else graph.functions[where]
    try:
        with part.edit():
            EDITS[kind](Draw(part, seed))
    except REFUSALS:
        return False
    return True


@contextmanager
def unsound(part):
    part["odd"].set_attr("T", gc.float64)
    yield
    part["odd"].set_attr("T", gc.float32)


def nodes_of(part):
    return {
        op.name: (
            op.type,
            [tensor.name for tensor in op.inputs],
            sorted(other.name for other in op.control_inputs),
            {name: bytes(op._attr_bytes(name)) for name in op._attr_names()},
            [
                (one.shape._sizes, one.dtype, sorted(reader.name for reader in one.consumers()))
                for one in op.outputs
            ],
        )
        for op in part.get_operations()
    }


def static_values(graph):
    tensors = [one for op in graph.find(type=["Shape", "Identity", "Fill"]) for one in op.outputs]
    return {one.name: str(gc.get_static_value(one)) for one in tensors}


def state_of(graph):
    state = {("", name): node for name, node in nodes_of(graph).items()}
    for title, body in graph.functions.items():
        state |= {(title, name): node for name, node in nodes_of(body).items()}
    for side in ("inputs", "outputs"):
        state[side] = {key: info.name for key, info in getattr(graph.signatures["serve"], side).items()}
    state["variables"] = {name: str(one.value) for name, one in graph.variables.items()}
    state["collection"] = [item.name for item in graph.get_collection("kept")]
    return state | static_values(graph)


def require_equal(graph, twin):
    one, other = state_of(graph), state_of(twin)
    assert {
        key: (one.get(key), other.get(key)) for key in one | other if one.get(key) != other.get(key)
    } == {}


class Twins:
    def __init__(self, original, seed, kinds=None):
        self.random, self.graph, self.twin = Random(seed), original.clone(), original.clone()
        self.kinds = kinds or self.random.sample(sorted(EDITS), self.random.choice([3, 5, len(EDITS)]))
        self.is_traced = original.functions["f"].inputs[0].shape.rank is not None
        self.held = []  # A body keeps its shapes only while somebody holds it.

    def look(self):
        """Asks for something, or makes edits that are undone."""
        random, graph = self.random, self.graph
        choice = random.randrange(8)
        if choice == 0:
            self.held.append(graph.functions[random.choice("fgh")])
        elif choice == 1:
            repr(random.choice(graph.get_operations()).outputs)
        elif choice == 2:
            graph.unique_name("a", mark_as_used=False), graph.get_collection("kept"), len(graph.variables)
            with suppress(ValueError):  # A block may be unsound.
                static_values(graph)
        elif choice == 3:
            with suppress(Undone, *REFUSALS), graph.edit():
                for _ in range(3):
                    apply(graph, random_edit(random, self.kinds))
                    self.look()
                raise Undone

    def one_edit(self):
        edit, self.twin = random_edit(self.random, self.kinds), self.twin.clone()
        assert apply(self.graph, edit) == apply(self.twin, edit)

    def block(self):
        random, graph, made = self.random, self.graph, {}
        for _ in range(4):
            edit, self.twin = random_edit(random, self.kinds), self.twin.clone()
            if apply(self.twin, edit):
                made[edit] = self.twin
        # An import needs a sound graph. Which recorded shapes go depends on when shapes are inferred.
        is_sound = self.is_traced or any(kind == "merge" for _, kind, _ in made) or random.random() < 0.5
        part = graph.functions["f"] if not is_sound and random.random() < 0.5 else graph
        with graph.edit(), nullcontext() if is_sound else unsound(part):
            for edit, twin in made.items():
                self.look()
                assert apply(graph, edit)
                if self.is_traced:
                    repr(graph["odd:0"])
                if is_sound and random.random() < 0.3:
                    title = random.choice("fgh")
                    assert nodes_of(graph.functions[title]) == nodes_of(twin.functions[title])

    def run(self, steps):
        for _ in range(steps):
            self.look()
            self.random.choice([self.one_edit, self.block])()
        require_equal(self.graph, self.twin)
        require_equal(self.graph, pickle.loads(pickle.dumps(self.graph)))
        if "add_control" not in self.kinds:  # That edit leaves the order as it is.
            require_sound(self.graph)


@pytest.mark.parametrize(
    ("has_loops", "is_traced", "kinds"),
    [(False, False, None), (True, False, None), (True, True, None), (True, False, FRAME_EDITS)],
)
def test_a_graph_that_lives_through_edits_equals_one_that_is_copied_before_each(has_loops, is_traced, kinds):
    original = model(has_loops, is_traced)
    for seed in range(60):
        Twins(original, seed, kinds).run(1 + seed % 5)

"""Each public function and command, as a job for the models of `awkward_models`."""

import contextlib
import io
import itertools
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import graphcore as tf
from graphcore import transforms
from graphcore.cli import commands
from graphcore.patterns import op as pattern

NUMBERS = itertools.count()


class Subject:
    """A model that has just been loaded."""

    def __init__(self, path: Path) -> None:
        self.path, self.graph = str(path), tf.load(path)
        self.operations = self.graph.get_operations()
        self.tensors = [tensor for op in self.operations for tensor in op.outputs]

    def new_file(self, ending: str = "") -> str:
        return f"{self.path}.{next(NUMBERS)}{ending}"

    def command(self, name: str, *arguments: str) -> None:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            commands.main([name, self.path, *arguments], standalone_mode=False)


def export_and_freeze(it: Subject) -> None:
    it.graph.export_saved_model(folder := it.new_file())
    transforms.freeze(tf.load(folder))


def export_and_import(it: Subject) -> None:
    it.graph.export_meta_graph(prefix := it.new_file())
    with tf.Graph().as_default() as graph:
        tf.train.import_meta_graph(f"{prefix}.meta", import_scope="copy")
        for key in graph.get_all_collection_keys():
            graph.get_collection(key)


def merge(it: Subject) -> None:
    for prefix in "ab":
        tf.copy_graph(tf.load(it.path), it.graph, prefix)
    it.graph.save(it.new_file(".pb"))


def in_one_block(it: Subject, change: Callable[[Any], object], ops: list[Any]) -> None:
    with it.graph.edit():
        for op in ops:
            change(op)


def unary(it: Subject) -> list[Any]:
    found = it.graph.find(type=["Tanh", "Mul", "Identity", "Relu", "Sin"])
    return [op for op in found if op.name != "y" and op.outputs[0].dtype == tf.float32]


def rebuild(it: Subject) -> None:
    with it.graph.as_default():
        for op in unary(it):
            op.outputs[0].replace_uses(tf.raw_ops.Cos(x=op.outputs[0]))


def remove_training_nodes(it: Subject) -> None:
    kept = tf.graph_util.extract_sub_graph(it.graph.as_graph_def(), ["y"])
    tf.graph_util.remove_training_nodes(kept, ["y"])


def convert_variables(it: Subject) -> None:
    it.graph.export_saved_model(folder := it.new_file())
    with tf.Session(graph=tf.Graph()) as session:
        meta_graph = tf.saved_model.loader.load(session, ["serve"], folder)
        tf.graph_util.convert_variables_to_constants(session, meta_graph.graph_def, ["y"])


def freeze_bare_graph(it: Subject) -> None:
    """A GraphDef has no record, so the savers and initialisers have to be found."""
    graph = tf.load(it.graph.as_graph_def().SerializeToString())
    transforms.freeze(graph, "y", checkpoint={name: one.value for name, one in it.graph.variables.items()})


def check_broken_copy(it: Subject) -> None:
    graph_def = it.graph.as_graph_def()
    for node in graph_def.node[::2]:
        node.name += "_lost"
    tf.check(graph_def.SerializeToString())


def diff_with_other_names(it: Subject) -> None:
    other = tf.Graph()
    tf.copy_graph(it.graph, other, "other")
    tf.diff(it.graph, other)


def edit_each_function(it: Subject) -> None:
    with it.graph.edit():
        for body in it.graph.functions.values():
            for op in body.find(type="Tanh"):
                op.bypass()


def edit_functions_in_turn(it: Subject) -> None:
    for body in it.graph.functions.values():
        for op in body.find(type="Tanh")[:1]:
            op.bypass()


def fetch_each(it: Subject) -> None:
    """It leaves out what needs an input, since each such fetch walks back to the placeholder."""
    session, constant = tf.Session(graph=it.graph), set()
    for op in it.graph.find(type=["Const", "AddV2"]):
        if constant.issuperset([*(tensor.op for tensor in op.inputs), *op.control_inputs]):
            constant.add(op)
            session.run(op.outputs[0])


def list_by_patterns(it: Subject) -> None:
    names = [tensor.name for tensor in it.tensors[::10]]
    re.purge()  # Only the smaller model's patterns would fit in the cache.
    tf.list_tensors(it.graph, [*names, *(f"*{name[-20:]}" for name in names)])


def sine(match: Any) -> Any:
    return tf.raw_ops.Sin(x=match["x"])


JOBS: dict[str, Callable[[Subject], object]] = {
    "load": lambda it: tf.load(it.path).init_op,
    "text": lambda it: (it.graph.save(path := it.new_file(".pbtxt")), tf.load(path)),
    "as_graph_def": lambda it: tf.Graph().import_graph_def(it.graph.as_graph_def(add_shapes=True)),
    "pickle": lambda it: pickle.loads(pickle.dumps(it.graph.clone())),
    "merge": merge,
    "convert": lambda it: tf.convert(it.path, it.new_file(".pb"), strip_default_attrs=True, graph_only=True),
    "export_saved_model": export_and_freeze,
    "export_meta_graph": export_and_import,
    "infer_shapes": lambda it: dict(tf.infer_shapes(it.graph, {"x": ["n", 4]}, nested=True)),
    "training_leftovers": lambda it: tf.training_leftovers(it.graph),
    "cut": lambda it: transforms.cut(it.graph, "x", "y"),
    "cut_everywhere": lambda it: transforms.cut(it.graph, [op.outputs[0] for op in unary(it)]),
    "freeze": lambda it: transforms.freeze(it.graph, signature=list(it.graph.signatures)),
    "optimize": lambda it: transforms.optimize(it.graph),
    "resize_inputs": lambda it: transforms.resize_inputs(it.graph, {"x": [60_000, 4]}),
    "fix_inputs": lambda it: transforms.fix_inputs(it.graph, {"flag": True}),
    "inline_functions": lambda it: transforms.inline_functions(it.graph),
    "clear_devices": lambda it: transforms.clear_devices(it.graph),
    "inference_mode": lambda it: transforms.inference_mode(it.graph),
    "channels_last": lambda it: transforms.channels_last(it.graph),
    "older_ops": lambda it: transforms.older_ops(it.graph),
    "rename": lambda it: transforms.rename(it.graph, {op.name: f"{op.name}r" for op in it.operations}),
    "rewrite": lambda it: transforms.rewrite(it.graph, pattern.Tanh("x"), sine),
    "expose_state": lambda it: transforms.expose_state(it.graph),
    "repair": lambda it: transforms.repair(it.graph),
    "compress_weights": lambda it: transforms.compress_weights(it.graph, tf.float16),
    "remove_training_nodes": remove_training_nodes,
    "convert_variables": convert_variables,
    "freeze_bare_graph": freeze_bare_graph,
    "check_broken_copy": check_broken_copy,
    "diff_with_other_names": diff_with_other_names,
    "edit_each_function": edit_each_function,
    "edit_functions_in_turn": edit_functions_in_turn,
    "list_by_patterns": list_by_patterns,
    "summary": lambda it: it.command("summary"),
    "shapes": lambda it: it.command("shapes"),
    "cost": lambda it: it.command("cost"),
    "check": lambda it: it.command("check"),
    "diff": lambda it: tf.diff(it.path, transforms.rewrite(it.graph, pattern.Tanh("x"), sine)),
    "draw": lambda it: tf.draw(it.path, shade="flops"),
    "draw_every_node": lambda it: tf.draw(it.graph, most_boxes=len(it.operations), everything=True),
    "freeze_command": lambda it: it.command("freeze", "--fix", "flag=true", "-o", it.new_file("/")),
    "each_view": lambda it: [
        (op.node_def, dict(op.attrs), op.control_inputs, op.colocation_groups(), op.op_def, it.graph[op.name])
        for op in it.operations
    ],
    "each_tensor": lambda it: [(one.consumers(), one.set_shape(one.shape)) for one in it.tensors],
    "each_static_value": lambda it: [tf.get_static_value(one) for one in it.tensors],
    "each_fetch": fetch_each,
    "each_count": lambda it: [(len(it.graph.variables), len(it.graph.functions)) for _ in it.operations],
    "each_variable": lambda it: [it.graph.variables[name].value for name in it.graph.variables],
    "each_set_value": lambda it: [it.graph[k].set_value(v.value) for k, v in it.graph.variables.items()],
    "each_function": lambda it: [it.graph.functions[name].get_operations() for name in it.graph.functions],
    "each_key": lambda it: [it.graph[key] for one in it.graph.signatures.values() for key in one.outputs],
    "each_rename": lambda it: [op.rename(f"{op.name}r") for op in it.operations],
    "each_set_device": lambda it: [op.set_device("/cpu:0") for op in it.operations],
    "each_bypass": lambda it: [op.bypass() for op in unary(it)],
    "each_replace_uses": rebuild,
    "block_of_removals": lambda it: in_one_block(it, lambda op: op.bypass(), unary(it)[::-1]),
}

"""Builds and saves each model once, and keeps TensorFlow's own copy of it to compute the right results."""

import inspect
import os
import re
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

from . import graph_models, object_models
from .graph_models import GRAPH_MODELS
from .object_models import OBJECT_MODELS
from .running import CONFIG
from .samples import spec_of

v1 = tf.compat.v1
tf.get_logger().setLevel("ERROR")


class Recipe(NamedTuple):
    name: str
    variant: int = 0
    is_fixed: bool = False  # built for the sizes of the small samples
    file: str = "saved_model"  # or "meta", or "graph_def"
    has_resources: bool = True
    has_functional_loops: bool = True


class Signature(NamedTuple):
    inputs: dict  # by key, each tensor's name; a key is its input's role, with "_key" after it or not
    outputs: dict


class Saved(NamedTuple):
    path: str
    checkpoint: str | None
    signatures: dict  # for a file without signatures too, to name its inputs and outputs
    traits: frozenset
    compute: Callable  # takes a signature's name and values by role, and gives values by key


def any_recipe(random):
    name = random.choice([*GRAPH_MODELS, *OBJECT_MODELS])
    recipe = Recipe(name, random.randrange(2), random.random() < 0.3)
    if name in OBJECT_MODELS:
        return recipe
    traits = GRAPH_MODELS[name][1]
    file = "saved_model" if "saved_model" in traits else random.choice(["saved_model", "meta", "graph_def"])
    has_resources = "resources" in traits or random.random() < 0.5
    # The functions of a loop or branch cannot take a ref variable.
    is_functional = has_resources and random.random() < 0.5
    return recipe._replace(file=file, has_resources=has_resources, has_functional_loops=is_functional)


class Shelf:
    def __init__(self, folder):
        self.folder, self._saved = folder, {}

    def get(self, recipe):
        """A model of fixed sizes computes what its twin of open sizes does."""
        if recipe not in self._saved:
            folder = self.folder / "-".join(map(str, recipe))
            folder.mkdir()
            save = _save_graph_model if recipe.name in GRAPH_MODELS else _save_object_model
            saved = save(recipe, folder)
            _restart_counters(saved.path)
            if recipe.is_fixed:
                saved = saved._replace(compute=self.get(Recipe(recipe.name, recipe.variant)).compute)
            else:
                saved = saved._replace(traits=saved.traits - {"pinned"})
            self._saved[recipe] = saved
        return self._saved[recipe]


def _restart_counters(path):
    """Names functions and tables as a new process would, so that the names of two models clash."""
    if os.path.isdir(path):
        path, message = Path(path, "saved_model.pb"), saved_model_pb2.SavedModel()
    else:
        path, message = Path(path), v1.MetaGraphDef() if path.endswith(".meta") else v1.GraphDef()
    message.ParseFromString(path.read_bytes())
    meta_graph = message.meta_graphs[0] if hasattr(message, "meta_graphs") else message
    graph_def = getattr(meta_graph, "graph_def", message)
    functions, tables = graph_def.library.function, {}
    for node in [*graph_def.node, *(node for function in functions for node in function.node_def)]:
        if "HashTable" in node.op and (name := node.attr["shared_name"].s):
            node.attr["shared_name"].s = tables.setdefault(name, f"table_{len(tables)}".encode())
    names = (function.signature.name.rpartition("_") for function in functions)
    counted = sorted((int(count), stem) for stem, _, count in names if count.isdigit())
    if renamed := {f'"{stem}_{count}"': f'"{stem}_{at}"' for at, (count, stem) in enumerate(counted)}:
        text = re.sub(r'"\w+_\d+"', lambda found: renamed.get(found[0], found[0]), str(message))
        message = text_format.Parse(text, type(message)())
    path.write_bytes(message.SerializeToString())


@contextmanager
def _control_flow(is_functional):
    (v1.enable_control_flow_v2 if is_functional else v1.disable_control_flow_v2)()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def _save_graph_model(recipe, folder):
    build, traits = GRAPH_MODELS[recipe.name]
    with _control_flow(recipe.has_functional_loops), tf.Graph().as_default() as graph:
        parts = graph_models.Parts(recipe, folder)
        outputs = build(parts)
        if not isinstance(outputs, dict):
            outputs = {"serving_default": {"y": tf.identity(outputs, "result")}}
        session = v1.Session(config=CONFIG)
        session.run(v1.global_variables_initializer())
        inputs = {f"{role}_key": tensor for role, tensor in parts.inputs.items()}
        path, checkpoint = _write_files(session, parts, inputs, outputs)

    def compute(title, values):
        return session.run(outputs[title], {parts.inputs[role]: value for role, value in values.items()})

    signatures = {title: Signature(_names(inputs), _names(each)) for title, each in outputs.items()}
    graph.finalize()
    return Saved(path, checkpoint, signatures, traits, compute)


def _write_files(session, parts, inputs, outputs):
    folder, file = parts.folder, parts.recipe.file
    saver = v1.train.Saver(parts.entries, sharded=file == "saved_model") if v1.global_variables() else None
    init_op = tf.group(v1.tables_initializer(), v1.local_variables_initializer(), name="set_up")
    session.run([init_op, *parts.init_ops])
    path, checkpoint = str(folder / "model"), str(folder / "model")
    if file == "saved_model":
        signatures = {
            key: v1.saved_model.predict_signature_def(inputs, each) for key, each in outputs.items()
        }
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder = v1.saved_model.Builder(path)
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, assets, main_op=init_op, saver=saver
        )
        builder.save()
        checkpoint += "/variables/variables"
        (folder / "vocabulary.txt").unlink(missing_ok=True)
    elif file == "meta":
        path += ".meta"
        v1.train.export_meta_graph(path, saver_def=saver and saver.as_saver_def())
    else:
        path = tf.io.write_graph(session.graph, str(folder), "graph.pb", as_text=False)
    if parts.entries:  # a decoy lies under the own name of each variable that is restored from another entry
        names = {variable.op.name for variable in parts.entries.values()} - set(parts.entries)
        decoys = {name: v1.Variable(tf.zeros([3, 3])) for name in names}
        session.run([decoy.initializer for decoy in decoys.values()])
        saver = v1.train.Saver(parts.entries | decoys)
    if saver and (parts.entries or file != "saved_model"):
        saver.save(session, checkpoint, write_meta_graph=False, write_state=False)
    return path, checkpoint if saver else None


def _names(tensors):
    return {key: tensor.name for key, tensor in tensors.items()}


def _save_object_model(recipe, folder):
    build, traits = OBJECT_MODELS[recipe.name]
    tf.keras.backend.clear_session(free_memory=False)  # so that no name depends on the models built before
    path, parts = str(folder / "model"), object_models.Parts(recipe.variant, folder)
    built = build(parts)
    if isinstance(built, tf.keras.Model):
        roles = [tensor.name for tensor in built.inputs]
        built.export(
            path, verbose=False, input_signature=[[spec_of(role, recipe.is_fixed) for role in roles]]
        )
    else:
        functions = built if isinstance(built, dict) else {"serving_default": built}
        tf.saved_model.save(parts, path, {key: _traced(each, recipe) for key, each in functions.items()})
    (folder / "vocabulary.txt").unlink(missing_ok=True)
    with open(os.path.join(path, "saved_model.pb"), "rb") as stream:
        (meta_graph,) = saved_model_pb2.SavedModel.FromString(stream.read()).meta_graphs
    signatures = {
        title: Signature(
            _names(dict(sorted(each.inputs.items()))), _names(dict(sorted(each.outputs.items())))
        )
        for title, each in sorted(meta_graph.signature_def.items())
        if not title.startswith("__")
    }
    loaded = None if recipe.is_fixed else tf.saved_model.load(path)

    def compute(title, values):
        results = loaded.signatures[title](**{role: tf.constant(value) for role, value in values.items()})
        return {key: value.numpy() for key, value in results.items()}

    return Saved(path, f"{path}/variables/variables", signatures, traits, compute)


def _traced(function, recipe):
    specs = [spec_of(role, recipe.is_fixed) for role in inspect.signature(function).parameters]
    return tf.function(function, autograph=False).get_concrete_function(*specs)

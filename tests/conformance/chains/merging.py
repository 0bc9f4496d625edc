"""The step that merges another model into a subject, beside it or after it."""

from dataclasses import replace

import numpy as np

import graphcore

from .edits import freeze, inline
from .shelf import Signature, any_recipe
from .storing import pickled


def merge(subject, chain):
    """The other model is often the first one's twin, with the same names and other weights."""
    random = chain.random
    recipe = any_recipe(random)
    if random.random() < 0.4:
        recipe = chain.recipe._replace(variant=1 - chain.recipe.variant)
    if all(sample.is_large for sample in subject.fitting_samples()):
        recipe = recipe._replace(is_fixed=False)
    if subject.needs_checkpoint:
        subject = freeze(subject, chain)
    joints = [label for label in subject.outputs if _can_be_x(subject, label)]
    joint = random.choice(joints) if joints and random.random() < 0.5 else None
    if joint and recipe.is_fixed and not subject.tensor(subject.outputs[joint]).shape.is_fully_defined():
        subject = subject.with_samples([sample for sample in subject.feeds if not sample.is_large])
    saved = chain.shelf.get(recipe)
    other = chain.load(recipe, joint and {each: subject.expected[each][joint] for each in subject.feeds})
    if other.needs_checkpoint:
        other = freeze(other, chain)
    elif random.random() < 0.3:
        other = random.choice([freeze, inline, pickled])(other, chain)
    xs = {
        name
        for each in saved.signatures.values()
        for key, name in each.inputs.items()
        if key in ("x", "x_key")
    }
    mapped = sorted(xs.intersection(other.inputs)) if joint else []

    prefix, graph = chain.new_name(), subject.graph
    if random.random() < 0.1:  # the first model moves into a graph of the user's own
        graph = graphcore.Graph()
        chain.call(graph.import_graph_def, subject.graph)
        subject = replace(subject, graph=graph)
    if random.random() < 0.5 or _function_names(graph) & _function_names(other.graph):
        input_map = {other.tensor(name): subject.tensor(subject.outputs[joint]) for name in mapped}
        chain.call(graphcore.copy_graph, other.graph, graph, prefix, input_map)
    else:
        input_map = dict.fromkeys(mapped, subject.outputs.get(joint))
        options = graphcore.ImportGraphDefOptions(prefix=prefix, input_map=input_map, skip_mapped_nodes=True)
        chain.call(graph.import_graph_def, other.graph, options)
    inputs = {label: name for label, name in other.inputs.items() if label not in mapped}
    return _joined(subject, replace(other, inputs=inputs).after(other.graph), prefix)


def _function_names(graph):
    """Only copy_graph renames a function whose name is taken. The importer refuses, as TensorFlow's does."""
    return {function.signature.name for function in graph.as_graph_def().library.function}


def _can_be_x(subject, label):
    values = ((np.asarray(subject.expected[each][label]), each.value("x")) for each in subject.feeds)
    return all((value.dtype, value.shape) == (x.dtype, x.shape) for value, x in values)


def _joined(subject, other, prefix):
    def by_label(table):
        return {f"{prefix}/{label}": value for label, value in table.items()}

    def of_values(table):
        return {key: f"{prefix}/{name}" for key, name in table.items()}

    signatures = {title: Signature(*map(of_values, each)) for title, each in other.signatures.items()}
    return replace(
        subject,
        inputs=subject.inputs | by_label(of_values(other.inputs)),
        outputs=subject.outputs | by_label(of_values(other.outputs)),
        feeds={each: subject.feeds[each] | by_label(other.feeds[each]) for each in subject.feeds},
        expected={each: subject.expected[each] | by_label(other.expected[each]) for each in subject.feeds},
        signatures=subject.signatures | by_label(signatures),
        has_stored_table=subject.has_stored_table or other.has_stored_table,
        checkpoints=tuple(dict.fromkeys(subject.checkpoints + other.checkpoints)),
    )

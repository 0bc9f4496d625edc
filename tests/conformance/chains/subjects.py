"""A graph that is being edited, with what it must compute."""

from dataclasses import dataclass, replace

import numpy as np

import graphcore

from .running import assert_same, session_on
from .samples import SAMPLES
from .shelf import Signature


@dataclass(frozen=True)
class Subject:
    """Each input and output has a label, which stays the same when its tensor gets a new name."""

    graph: graphcore.Graph
    inputs: dict  # the names of tensors, by label
    outputs: dict
    feeds: dict  # by sample, then by label
    expected: dict
    signatures: dict  # those that the graph must have, with labels in place of names
    checkpoints: tuple  # of the models that it is made of
    needs_checkpoint: bool = False  # it came from a GraphDef, so its variables have no values
    has_stored_table: bool = False  # only its saver, or freezing, fills that table

    @property
    def can_run(self):
        return not self.needs_checkpoint and not self.has_stored_table

    def tensor(self, name):
        return self.graph.get_tensor_by_name(name)

    def has(self, name):
        try:
            return bool(self.tensor(name).name)
        except KeyError:
            return False

    def spelled(self, name, random):
        """A tensor as users may name it: as itself, by its name with or without the port, or by its key."""
        default = self.graph.signatures.get("serving_default")
        infos = [*default.inputs.items(), *default.outputs.items()] if default else []
        keys = [key for key, info in infos if info.name == name and self._is_only_meaning(key, name)]
        return random.choice([name, name.removesuffix(":0"), self.tensor(name), *sorted(keys)])

    def _is_only_meaning(self, key, name):
        infos = (
            side.get(key) for each in self.graph.signatures.values() for side in (each.inputs, each.outputs)
        )
        is_node = any(op.name == key for op in self.graph.get_operations())
        return not is_node and all(info.name == name for info in infos if info is not None)

    def feeds_of(self, sample):
        return {name: self.feeds[sample][label] for label, name in self.inputs.items()}

    def fitting_samples(self):
        return [
            sample
            for sample in self.feeds
            if all(
                self.tensor(name).shape.is_compatible_with(np.shape(value))
                for name, value in self.feeds_of(sample).items()
            )
        ]

    def with_samples(self, samples):
        return replace(self, feeds={sample: self.feeds[sample] for sample in samples})

    def after(self, graph, outputs=None, **changes):
        """The subject with an edited graph, which may have lost inputs, and all outputs but these."""
        edited = replace(self, graph=graph, outputs=self.outputs if outputs is None else outputs, **changes)
        inputs = {label: name for label, name in edited.inputs.items() if edited.has(name)}
        signatures = {
            title: Signature(_among(each.inputs, inputs), _among(each.outputs, edited.outputs))
            for title, each in edited.signatures.items()
        }
        return replace(edited, inputs=inputs, signatures={k: v for k, v in signatures.items() if v.outputs})


def _among(labels_by_key, labels):
    return {key: label for key, label in labels_by_key.items() if label in labels}


def load_subject(saved, recipe, given_x=None):
    """`given_x` has other values of x for some samples."""
    feeds, expected = ({sample: {} for sample in given_x or SAMPLES} for _ in range(2))
    for sample in feeds:
        for title, signature in saved.signatures.items():
            roles = {key.removesuffix("_key"): name for key, name in signature.inputs.items()}
            values = {role: sample.value(role) for role in roles} | (
                {"x": given_x[sample]} if given_x else {}
            )
            results = saved.compute(title, values)
            feeds[sample] |= {name: values[role] for role, name in roles.items()}
            expected[sample] |= {name: results[key] for key, name in signature.outputs.items()}
    inputs, outputs = ({name: name for name in next(iter(side.values()))} for side in (feeds, expected))
    signatures = saved.signatures if recipe.file == "saved_model" else {}
    checkpoints = (saved.checkpoint,) if saved.checkpoint else ()
    needs_checkpoint = recipe.file == "graph_def" and bool(checkpoints)
    graph = graphcore.load(saved.path)
    return Subject(
        graph,
        inputs,
        outputs,
        feeds,
        expected,
        signatures,
        checkpoints,
        needs_checkpoint,
        "restored_table" in saved.traits,
    )


def check_names(subject):
    """What needs no TensorFlow: every output is there, and so is every key that callers use."""
    assert subject.fitting_samples(), "the inputs take none of the samples"
    for label, name in subject.outputs.items():
        assert subject.has(name), f"output {name} is gone"
        for sample in subject.fitting_samples():
            shape, claimed = np.shape(subject.expected[sample][label]), subject.tensor(name).shape
            assert claimed.is_compatible_with(shape), f"{name} claims {claimed}, but has {shape}"
    for title, wanted in subject.signatures.items():
        assert title in subject.graph.signatures, f"signature {title} is gone"
        found = subject.graph.signatures[title]
        assert set(wanted.outputs) <= set(found.outputs), f"{title} has lost some of {list(wanted.outputs)}"
        for key, label in wanted.inputs.items():
            assert key in found.inputs, f"{title} has lost the input {key}"
            assert found.inputs[key].name == subject.inputs[label], f"{key} of {title} is another tensor"


def check_results(subject):
    fetches = {name: label for label, name in subject.outputs.items()}
    for title, wanted in subject.signatures.items():
        infos = subject.graph.signatures[title].outputs
        for key, label in wanted.outputs.items():
            assert fetches.setdefault(infos[key].name, label) == label, f"{key} of {title} is another tensor"
    with session_on(subject.graph) as run:
        for sample in subject.fitting_samples():
            for name, value in zip(fetches, run(list(fetches), subject.feeds_of(sample)), strict=True):
                assert_same(value, subject.expected[sample][fetches[name]], name)

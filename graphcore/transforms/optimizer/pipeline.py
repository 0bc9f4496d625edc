"""Prunes and inlines a graph, and then applies the rewrites to it and its functions until none is left."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphcore._core.base.limits import MAX_GROWTH, MAX_ROUNDS
from graphcore._core.editing.callers import callers_first
from graphcore._core.editing.driver import Rule
from graphcore._core.ops.traits import DEFAULTED_OPS, INPUT_OPS, MERGE_OPS
from graphcore._core.optimizer import branches
from graphcore._core.optimizer.control_edges import ControlEdges
from graphcore._core.optimizer.duplicates import Duplicates
from graphcore._core.optimizer.full_constants import FullConstants
from graphcore._core.optimizer.identities import Identities
from graphcore._core.optimizer.known_values import KnownValues
from graphcore._core.optimizer.optimizer import Optimizer, ends_of_graph
from graphcore._core.passes.frozen_handles import has_frozen_edges
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.inline import inline_calls
from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.lookup import Named, find_output, listed
from graphcore.model.function_headers import header_with_arguments
from graphcore.model.signatures import served_names
from graphcore.transforms.cutting import cut
from graphcore.transforms.edit import NEEDS_REPAIR, Edit, fault_in_functions, require_graph
from graphcore.transforms.optimizer import (
    arithmetic,
    concats,
    converters,
    dilation,
    folding,
    input_scales,
    loops,
    padding,
    reshapes,
    scales,
    shapes,
    squeezes,
    sums,
    tensordot,
    transposes,
    upsampling,
)
from graphcore.transforms.optimizer.families import BATCH_NORMS
from graphcore.transforms.rewriting import Rewrites, named_by_model
from graphcore.transforms.serving import tensors_in

# The later stages need their constants folded, and would hide what the earlier ones look for.
_FIRST = [
    *(Identities(), ControlEdges(), KnownValues(), *folding.RULES, FullConstants(), *arithmetic.RULES),
    *(*shapes.RULES, *converters.RULES, *tensordot.RULES, *dilation.RULES, *padding.RULES, *transposes.RULES),
    *squeezes.RULES,
    *upsampling.RULES,
]
_SECOND = [*_FIRST, *scales.RULES, *reshapes.RULES]
_LAST = [*_SECOND, *input_scales.RULES, *concats.RULES, *sums.RULES, *converters.LAST_RULES, Duplicates()]
REWRITES = tuple(sorted({"branches", "inlining", "loops", *(rule.name for rule in _LAST)}))


@dataclass
class _Budget:
    """The constants of a graph and its functions may still grow by this many bytes."""

    bytes: int


def optimize(
    graph: Graph,
    outputs: Named | Iterable[Named] | None = None,
    *,
    skip: str | Iterable[str] = (),
    report: Callable[[dict[str, int]], object] | None = None,
) -> Graph:
    """Returns a smaller graph whose outputs are the same, up to the rounding of floats.

    Without `outputs` it keeps those of the signatures, or else every end of the graph. Inputs and outputs
    keep their names, and variables stay. `skip` names rewrites to leave out, and `report` is told how often
    each of the others was applied.
    """
    require_graph(graph)
    skipped = {skip} if isinstance(skip, str) else set(skip)
    if unknown := sorted(skipped.difference(REWRITES)):
        raise ValueError(f"There is no rewrite named {unknown[0]!r}. They are: {', '.join(REWRITES)}.")
    if has_frozen_edges(graph._module):
        raise ValueError(f"Cannot optimize: {NEEDS_REPAIR}")
    run = _Run(graph, outputs, skipped)
    run.take_branches()
    for _ in range(MAX_ROUNDS):  # The branches of one round may make more predicates constant.
        run.inline()
        with np.errstate(all="ignore"):  # Constants may hold anything, and the rules check their own results.
            run.rewrite()
        if not run.take_branches():
            break
    run.restore_output_shapes(graph)
    if report is not None:
        report(dict(run.counts))
    return run.graph


class _Run:
    def __init__(self, graph: Graph, outputs: Named | Iterable[Named] | None, skipped: set[str]) -> None:
        self.skipped, self.budget = skipped, _Budget(MAX_GROWTH)
        self.counts: Counter[str] = Counter()
        signatures = [graph.signatures[name] for name in served_names(graph.signatures)]
        self.has_named_outputs = outputs is not None or bool(signatures)
        if outputs is None and signatures:
            outputs = [name for each in signatures for name in tensors_in(each.outputs)]
        if outputs is None:
            self.graph, self.kept = graph, [name for op in ends_of_graph(graph) for name in _tensor_names(op)]
            return
        ends = [one if isinstance(one, Operation) else find_output(graph, one) for one in listed(outputs)]
        if not ends:
            raise ValueError("Cannot optimize: the list of outputs is empty.")
        self.kept = [name for end in ends for name in _tensor_names(graph[end.name])]
        inputs: list[Named] = [name for each in signatures for name in tensors_in(each.inputs)]
        # Callers may feed an input that the outputs do not need.
        for op in [] if signatures else graph.find(type=INPUT_OPS):
            if op.type not in DEFAULTED_OPS or op.inputs[0].op.type == "Const":
                inputs.append(op)
        self.graph = cut(graph, outputs=[*ends, *inputs])

    def inline(self) -> None:
        if "inlining" in self.skipped or not self.graph._function_names():
            return
        edit = Edit(self.graph)
        try:
            drop_unused_functions(edit.module)
            inline_calls(edit.module, keeps_compiled_calls=True)
            self.graph = edit.finish(cause=fault_in_functions(self.graph, "inline"))
        except ValueError:  # A recursive function, say, can still be rewritten where it is.
            self.skipped.add("inlining")

    def take_branches(self) -> bool:
        kept, fed = named_by_model(self.graph)
        if "branches" in self.skipped or not branches.has_constant_branches(self.graph._module, fed):
            return False
        edit = Edit(self.graph)
        try:
            count = branches.take_constant_branches(
                edit.module, [*self.kept, *kept], fed, self.has_named_outputs, header_with_arguments
            )
        except branches.BranchesStay:
            self.skipped.add("branches")
            return False
        self.graph = edit.finish(shape_cause="Cannot optimize: a branch that is always taken has a fault")
        self.kept = [name for name in self.kept if name in self.graph]
        self.counts["branches"] += count
        return True

    def rewrite(self) -> None:
        rewrites = Rewrites(self.graph)
        graph = rewrites.graph
        kept, fed = named_by_model(graph)
        calls = self._simplify(Optimizer(graph, rewrites.editor, self.budget, [*self.kept, *kept], fed))
        drop_unused_functions(graph._module)
        done: dict[str, Any] = {}  # It has the shapes of each function's arguments.
        for name, callers in callers_first(graph._module):
            body = graph.functions[name]
            if body._is_checked:
                arguments = (
                    _joined(calls.get(name, []), len(body.inputs)) if done.keys() >= set(callers) else None
                )
                optimizer = Optimizer(body, rewrites.editor, self.budget, arguments=arguments)
                for callee, sites in self._simplify(optimizer).items():
                    calls.setdefault(callee, []).extend(sites)
                done[name] = arguments
        unshared = {name for name, shapes in done.items() if shapes is not None and len(calls[name]) == 1}
        for body, rule in loops.rules(graph, done, unshared) if "loops" not in self.skipped else ():
            optimizer = Optimizer(body, rewrites.editor, self.budget, arguments=done[body.name])
            optimizer.run([rule, *self._unskipped(_LAST)])
            self.counts.update(optimizer.counts)
        rewrites.editor.finish()
        drop_unused_functions(graph._module)
        graph.signatures.update(deepcopy(self.graph.signatures))  # They may know more of the shapes.
        self.graph = rewrites.finish()

    def _simplify(self, optimizer: Optimizer) -> dict[str, list[Any]]:
        """Runs the rules. Gives the shapes of the arguments that each function is run with."""
        optimizer.run(self._unskipped(_FIRST))
        optimizer.run(self._unskipped(_SECOND), to_the_end=False)
        optimizer.run(self._unskipped(_LAST))
        self.counts.update(optimizer.counts)
        return optimizer.calls()

    def _unskipped(self, rules: Sequence[Rule]) -> list[Rule]:
        return [rule for rule in rules if rule.name not in self.skipped]

    def restore_output_shapes(self, original: Graph) -> None:
        """Records each output's former shape on it, since the nodes that had it recorded may be gone."""
        for name in self.kept:
            old, new = original._find_tensor(name), self.graph._find_tensor(name)
            if old is None or new is None or not new.shape.is_compatible_with(old.shape):
                continue
            if new.shape.merge_with(old.shape)._sizes != new.shape._sizes:
                new.set_shape(old.shape)


def _tensor_names(end: Tensor | Operation) -> list[str]:
    """A node stands for all its outputs, but for a Merge's index and a batch norm's statistics."""
    if isinstance(end, Tensor):
        return [end.name]
    outputs = end.outputs[:1] if end.type in (*MERGE_OPS, *BATCH_NORMS) else end.outputs
    return [one.name for one in outputs] or [end.name]


def _joined(sites: list[Any], count: int) -> list[tuple[int | None, ...] | None] | None:
    """Gives the numbers that all calls agree on, for the shape of each argument."""
    if not sites or any(site is None or len(site) != count for site in sites):
        return None
    return [_common([shape for site in sites for shape in site[index]]) for index in range(count)]


def _common(found: list[tuple[object, ...] | None]) -> tuple[int | None, ...] | None:
    ranked = [shape for shape in found if shape is not None]
    if len(ranked) < len(found) or len(set(map(len, ranked))) > 1:
        return None
    along = zip(*ranked, strict=True)
    return tuple(sizes[0] if isinstance(sizes[0], int) and len(set(sizes)) == 1 else None for sizes in along)

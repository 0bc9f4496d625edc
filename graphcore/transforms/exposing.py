"""Turns the variables that a model writes into inputs and outputs."""

import copy
import re
import warnings
from collections.abc import Iterable, Mapping

from graphcore._core.passes import state_queries
from graphcore._core.passes.frozen_handles import has_frozen_edges
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.needed_inputs import needed_by_each
from graphcore._core.passes.pass_state import Outcome, pass_state
from graphcore._core.passes.resources import Resource
from graphcore._core.passes.separate_runs import separate_runs
from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.lookup import Named, find_output, listed
from graphcore.messages import NodeDef, SignatureDef
from graphcore.model.function_headers import frozen_header
from graphcore.model.record import model_of
from graphcore.model.scalar_placeholders import record_scalar_shape
from graphcore.model.signatures import DEFAULT_SIGNATURE, name_fields, served_names
from graphcore.names import node_of, numbered, with_port, without_port
from graphcore.transforms import serving
from graphcore.transforms.constant_nodes import identity_node
from graphcore.transforms.edit import require_graph
from graphcore.transforms.freezing import with_placeholders
from graphcore.transforms.state import InlinedSubgraph, obstacle, read_by_init_op

_VERB = "expose state"


def expose_state(
    graph: Graph, signature: str | Iterable[str] | None = None, outputs: Named | Iterable[Named] | None = None
) -> Graph:
    """Makes each variable that the signature writes an input and an output of it, both under one new key.

    The input has the variable's name. `signature` may be a list, and `outputs` may add tensors and update
    ops, as for `freeze`. A graph without signatures gets one for all that its placeholders lead to. Other
    signatures get the same keys where they use those variables. Calls are inlined, and nodes that no
    signature needs go. ValueError, naming the nodes, where the result could differ from the model.
    """
    require_graph(graph)
    if has_frozen_edges(graph._module):
        raise ValueError(
            f"Cannot {_VERB}: freezing has made constants of the variables. Use the model itself."
        )
    asked = [find_output(graph, named) for named in listed(() if outputs is None else outputs)]
    titles = []
    if signature is not None or (outputs is None and served_names(graph.signatures)):
        titles = serving.chosen_signatures(graph, signature, _VERB)
    elif outputs is None:
        asked = [find_output(graph, name) for name in state_queries.ends_after_placeholders(graph)]
    if not asked and not titles:
        raise ValueError(f"Cannot {_VERB}: name the outputs, or one of the graph's signatures.")
    fed = with_placeholders(graph, titles, asked)
    chosen = {title: fed.signatures[title] for title in titles}
    others = [one for one in served_names(graph.signatures) if titles and fed is graph and one not in chosen]
    tensors = [one.name for one in asked if isinstance(one, Tensor)]
    if titles:
        serving.add_outputs(fed, chosen, tensors, titles[0])
    else:
        ends = serving.keyed_outputs(fed, map(fed.get_tensor_by_name, tensors))
        chosen = {DEFAULT_SIGNATURE: serving.new_signature(fed, ends)}
    actions = [f"^{one.name}" for one in asked if isinstance(one, Operation)]
    if (exposed := _with_others(fed, chosen, others, actions)) is None:
        exposed = (fed if asked else graph).clone()
        exposed.signatures.update(copy.deepcopy(chosen) if tensors else {})
    return exposed


def _with_others(
    graph: Graph, chosen: dict[str, SignatureDef], others: list[str], actions: list[str]
) -> Graph | None:
    """Exposes the state. Each of the other signatures that would be refused is left out, with a warning."""

    def attempt(kept: list[str]) -> Graph | None:
        return _Exposure(graph, chosen, {title: graph.signatures[title] for title in kept}, actions).run()

    try:
        return attempt(others)
    except ValueError:
        if not others:
            raise
    kept: list[str] = []
    exposed = attempt(kept)
    for title in others:
        try:
            exposed = attempt([*kept, title])
            kept.append(title)
        except ValueError as error:
            warnings.warn(f"Signature {title!r} is left out. {error}", stacklevel=3)
    return exposed


class _Exposure:
    """One attempt at the edit. The signatures that run the same writes form a run, and share its nodes."""

    def __init__(
        self,
        graph: Graph,
        chosen: Mapping[str, SignatureDef],
        others: Mapping[str, SignatureDef],
        actions: list[str],
    ) -> None:
        self.graph, self.chosen = graph, list(chosen)
        self.signatures = copy.deepcopy({**chosen, **others})
        self.fetches = {title: _fetches(graph, each) for title, each in self.signatures.items()}
        self.fetches[self.chosen[0]] += actions
        self.inputs = [
            name for each in self.signatures.values() for name in serving.nodes_in(graph, each.inputs)
        ]
        init_ops = model_of(graph).init_ops
        self.part = InlinedSubgraph(graph, self.kept_nodes(), init_ops, keeps_compiled_calls=True)

    def kept_nodes(self) -> list[str]:
        return self.inputs + _nodes(name for names in self.fetches.values() for name in names)

    def run(self) -> Graph | None:
        """Returns None if the chosen signatures write no variable."""
        part = self.part
        chosen = _nodes(name for title in self.chosen for name in self.fetches[title])
        served = state_queries.upstream(part.module, chosen)
        variables = (one for one in part.tracer.resources.values() if one.is_variable)
        written = [one for one in variables if any(use.top in served for use in one.uses)]
        if not written:
            return None
        self.require_exposable(written)
        writes = {use.top for one in written for use in one.uses}
        runs: dict[frozenset[int], list[str]] = {}
        groups = [_nodes(names) for names in self.fetches.values()]
        for title, needed in zip(self.fetches, needed_by_each(part.module, groups, writes), strict=True):
            runs.setdefault(frozenset(needed), []).append(title)
        part.select(written)
        self.separate(list(runs.values()), written)
        fetched = [[name for title in titles for name in self.fetches[title]] for titles in runs.values()]
        try:
            holders, outcomes = pass_state(part.tracer, fetched, part.init_ops, frozen_header)
        except ValueError as error:
            raise ValueError(f"Cannot {_VERB}: {error}") from None
        by_run = zip(runs.values(), outcomes[:-1], strict=True)
        return self.finish(holders, {title: outcome for titles, outcome in by_run for title in titles})

    def require_exposable(self, written: list[Resource]) -> None:
        faults = [fault for one in written if (fault := obstacle(one))]
        faults += [f"the init op reads variable {one.name!r}" for one in read_by_init_op(self.part, written)]
        before_inputs = state_queries.upstream(self.part.module, self.inputs)
        faults += [
            f"an input of a signature is computed from variable {one.name!r}"
            for one in written
            if any(holder in before_inputs for holder in one.holders)
        ]
        if faults:
            raise ValueError(f"Cannot {_VERB}: {faults[0]}.")

    def separate(self, runs: list[list[str]], written: list[Resource]) -> None:
        if len(runs) == 1 and not self.part.init_ops:
            return
        part = self.part
        nodes = [_nodes(name for title in titles for name in self.fetches[title]) for titles in runs]
        *renamed, in_setup = separate_runs(part.tracer, [*nodes, part.init_ops])
        part.init_ops = [in_setup.get(name, name) for name in part.init_ops]
        for titles, copies in zip(runs, renamed, strict=True):
            for title in titles:
                moved = {name: _renamed(name, copies) for name in self.fetches[title]}
                self.fetches[title] = list(moved.values())
                _move_outputs(self.signatures[title], moved)
        if in_setup or any(renamed):
            part.forget_trace()
            part.select(written)

    def finish(self, holders: dict[Resource, str], outcomes: dict[str, Outcome]) -> Graph:
        part, keys = self.part, self.new_keys(holders)
        part.put(*(_placeholder(self.graph, name, variable) for variable, name in holders.items()))
        ends: dict[tuple[Resource, str], str] = {}
        for outcome in dict.fromkeys(outcomes.values()):
            nodes = []
            for variable, value in outcome.new_values.items():
                ends[variable, value] = part.module.graph.unused_name(f"{holders[variable]}/new_value")
                nodes.append(identity_node(ends[variable, value], value, variable.dtype))
            part.put(*nodes)
        for title, outcome in outcomes.items():
            _move_outputs(self.signatures[title], outcome.refetched)
            self.fetches[title] += outcome.refetched.values()
        part.keep([*self.kept_nodes(), *holders.values(), *ends.values()])
        drop_unused_functions(part.module)
        exposed = part.finish(cause=f"Cannot {_VERB}")
        for title, outcome in outcomes.items():
            for variable, value in outcome.new_values.items():
                old, new = (
                    exposed.get_tensor_by_name(f"{name}:0")
                    for name in (holders[variable], ends[variable, value])
                )
                if not old.shape.is_compatible_with(new.shape):
                    raise ValueError(
                        f"Cannot {_VERB}: variable {variable.name!r} is declared with shape {old.shape}, "
                        f"but is given shape {new.shape}."
                    )
                self.signatures[title].outputs[keys[variable]].CopyFrom(serving.tensor_info(new))
                serving.add_inputs(self.signatures[title], {keys[variable]: old})
        model = exposed._model
        model.init_ops, model.parsed_signatures = part.init_ops, self.signatures
        model.parsed_signatures = serving.completed(self.signatures, exposed)
        return exposed

    def new_keys(self, variables: Iterable[Resource]) -> dict[Resource, str]:
        """A key is a Python name, since TensorFlow 2's callers pass it as a keyword."""
        taken = {key.lower() for each in self.signatures.values() for key in (*each.inputs, *each.outputs)}
        keys = {}
        for variable in variables:
            wanted = re.sub(r"\W", "_", variable.name, flags=re.ASCII)
            wanted = wanted if wanted[0].isalpha() else f"state_{wanted}"
            keys[variable] = next(one for one in numbered(wanted) if one.lower() not in taken)
            taken.add(keys[variable].lower())
        return keys


def _fetches(graph: Graph, signature: SignatureDef) -> list[str]:
    """Lists the tensors of a signature's outputs, and with a caret the nodes that give none."""
    names = zip(
        serving.tensors_in(signature.outputs), serving.nodes_in(graph, signature.outputs), strict=True
    )
    return [f"^{node}" if graph._find_tensor(name) is None else name for name, node in names]


def _nodes(fetches: Iterable[str]) -> list[str]:
    return [node_of(name) for name in fetches]


def _renamed(fetch: str, copies: Mapping[str, str]) -> str:
    return fetch.replace(node_of(fetch), copies.get(node_of(fetch), node_of(fetch)), 1)


def _move_outputs(signature: SignatureDef, moved: Mapping[str, str]) -> None:
    for holder, field in (each for info in signature.outputs.values() for each in name_fields(info)):
        name = getattr(holder, field)
        new = moved.get(with_port(name)) or moved.get(f"^{without_port(name)}") or name
        setattr(holder, field, new.removeprefix("^"))


def _placeholder(graph: Graph, name: str, variable: Resource) -> NodeDef:
    node_def = NodeDef(name=name, op="Placeholder")
    node_def.attr["dtype"].type = variable.dtype
    node_def.attr["shape"].shape.MergeFromString(variable.shape)
    node_def.attr["shape"].shape.SetInParent()
    record_scalar_shape(graph, node_def)
    return node_def

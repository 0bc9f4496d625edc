"""Finds what would stop TensorFlow importing or running a graph."""

import re
import warnings
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from graphcore._core.analysis.census import Census
from graphcore._core.analysis.libraries import gradient_functions, untyped_arguments
from graphcore._core.base.limits import LARGEST_MESSAGE
from graphcore._core.importer.importer import Importer
from graphcore._core.ops.registry import op_names
from graphcore._core.wire.validation import DamagedMessage
from graphcore.devices import canonical_name
from graphcore.errors import NotFoundError, OpError
from graphcore.files.sources import explain_damage
from graphcore.graph import Graph
from graphcore.reports import function_faults
from graphcore.reports.file_problems import file_problems
from graphcore.reports.node_roles import NodeRoles
from graphcore.reports.op_groups import PYTHON_CALLS
from graphcore.reports.opening import Model, Tags, as_source
from graphcore.suggestions import nearest_names
from graphcore.wording import some

_ADVICE = {
    "graph": "Export the model again.",
    "size": "Keep the largest weights in variables, or cut the graph in two.",
    "version": "Use the TensorFlow release that wrote it, or export it again with yours.",
    "name": "Rename the node, in the inputs of its readers too.",
    "input": "Correct the node's inputs, or restore the node that it reads.",
    "colocation": "Remove the node's _class attr, or restore the node that it names.",
    "op": "First load the library that defines the op, or take the node out with `graphcore cut`.",
    "removed op": "Replace the node with the op's successor, or use the TensorFlow release that wrote it.",
    "attr": "Give the node the attrs and inputs that its op declares.",
    "dtype": "Put a Cast before that input, or correct the node's type attr.",
    "shape": "Correct the shapes of the node's inputs, or its attrs.",
    "recorded shape": "Remove the stale _output_shapes attr, as graphcore.load and Graph.save do.",
    "cycle": "Remove an input of the cycle. Only an edge from NextIteration to Merge may close a loop.",
    "function": "Correct the function in the graph's library, or export the model again.",
    "device": "Write it as /job:NAME/task:N/device:TYPE:N, or remove it with transforms.clear_devices.",
}
_MISSING_INPUT = re.compile(r"it reads '(.*)', but no node has that name")
_WANTS_VARIABLE = re.compile(r"input \d+ must be (\w+_ref|resource), ")
_REPAIR = "Give it a variable. If freezing has made that a constant, `graphcore cut --repair` mends the file."
_MOST_TYPOS = 4  # characters
_MOST_SUGGESTIONS = 20  # each looks at every name
_LONGEST_TYPED_NAME = 300  # Comparing two names takes time by the product of their lengths.


class Fault(NamedTuple):
    """One thing that `check` found, with advice on how to mend it."""

    kind: str
    node: str | None  # None for a fault of the whole graph, or of its library
    op: str | None
    function: str | None  # that the node is in
    message: str
    advice: str


def check(model: Model, tags: Tags = None, *, import_only: bool = False) -> list[Fault]:
    """Lists why `tf.import_graph_def` would refuse a graph, or why its functions could not run.

    `import_only` leaves out the faults that an import passes over, such as those in branches and loops.
    It opens what `load` opens, and broken graphs too. A file that is no graph raises ValueError. A
    checkpoint or asset that is missing or damaged does not stop an import, so it gives a warning.
    """
    source, graph = as_source(model, tags), Graph()
    refusals: list[tuple[str, str | None, OpError]] = []
    importer = Importer(graph)
    importer.follows_python, importer.faults = True, refusals
    try:
        with graph._transaction():
            importer.run(source.graph_def)
    except DamagedMessage as error:
        raise explain_damage(source, error) from None
    roles = NodeRoles(graph)
    nodes, bodies = roles.nodes, roles.bodies
    faults = []
    if len(source.graph_def) > LARGEST_MESSAGE:
        faults.append(_fault("size", f"it has {len(source.graph_def):,} bytes, and a message holds 2 GiB"))
    unknown_in_calls = {name for kind, name, error in refusals if kind == "shape" and _is_unknown_op(error)}
    for kind, name, refusal in refusals:
        if kind != "shape" or name not in unknown_in_calls:
            faults.append(_fault_of_error(kind, name, refusal))
    calls = nodes.of(graph.get_operation_by_name(name) for name in unknown_in_calls if name is not None)
    functions = roles.functions_of(calls if import_only else -1)
    faults += [_fault(*each) for each in function_faults.unknown_ops(roles, functions)]
    faults += _bad_gradients(gradient_functions(graph), bodies)
    for function, body in bodies.items():
        for node, op_type in body.nodes.labels(body.nodes.name_clashes()):
            faults.append(_fault("name", "an earlier node has the same name", node, op_type, function))
    for function, argument in untyped_arguments(graph):
        faults.append(
            _fault("function", f"argument {argument!r} of function {function!r} has no fixed dtype")
        )
    faults += _bad_devices(nodes, None)
    for op in nodes.operations(nodes.with_odd_colocation()):
        faults.append(
            _fault("colocation", "its _class attr is not a list of UTF-8 strings", op.name, op.type)
        )
    if not import_only:
        faults += _faults_at_run_time(roles, functions, faults)
    for problem in [*file_problems(source, graph), *_python_problems(roles, functions)]:
        warnings.warn(problem, stacklevel=2)
    return _with_suggestions(faults, graph, bodies)


def _fault(
    kind: str, message: str, node: str | None = None, op: str | None = None, function: str | None = None
) -> Fault:
    return Fault(kind, node, op, function, message, _ADVICE[kind])


def _is_unknown_op(error: OpError) -> bool:
    return isinstance(error, NotFoundError) and error.message.endswith("is not registered")


def _fault_of_error(kind: str, name: str | None, error: OpError) -> Fault:
    """Turns an importer's error into a fault, with the node apart from the message."""
    if name is None:
        return _fault(kind, error.message)
    op, _, message = error.message.removeprefix(f"node {name!r} (").partition(")")
    kind = "function" if kind == "shape" and ": in function " in message else kind
    fault = _fault(kind, message.lstrip(":, "), name, None if op == "no op" else op)
    return fault._replace(advice=_REPAIR) if _WANTS_VARIABLE.match(fault.message) else fault


def _faults_at_run_time(roles: NodeRoles, functions: list[str], known: list[Fault]) -> list[Fault]:
    """A node that has a fault already gets no second one. Shapes are inferred only if all else is sound."""
    reported = list({fault.message for fault in known if fault.kind == "function"})
    faulty = {(fault.node, fault.function) for fault in known}
    found = [_fault(*each) for each in function_faults.broken_bodies(roles, functions, reported)]
    calls = function_faults.wrong_calls(roles, functions)
    found += [_fault(*each) for each in calls if (each.node, each.function) not in faulty]
    for function in functions:
        found += _bad_devices(roles.bodies[function].nodes, function)
    if known or found:
        return found
    return [_fault(*each) for each in dict.fromkeys(function_faults.wrong_shapes(roles))]


def _python_problems(roles: NodeRoles, functions: list[str]) -> Iterator[str]:
    parts = [roles, *(roles.bodies[function] for function in functions)]
    names = [repr(node) for part in parts for node, _ in part.nodes.labels(part.of_ops(PYTHON_CALLS))]
    if names:
        yield f"These nodes call Python functions, which are not in the file: {some(names)}."


def _bad_gradients(gradients: dict[str, str], bodies: dict[str, NodeRoles]) -> Iterator[Fault]:
    """TensorFlow checks the list of gradients only in a library that has functions."""
    if not bodies:
        return
    for name in dict.fromkeys([*gradients, *gradients.values()]):
        if name not in bodies:
            yield _fault("function", f"the list of gradients names {name!r}, which is no function")
    if bodies.keys() <= gradients.keys():
        yield _fault("function", "every function has a gradient function, so the gradients form a cycle")


def _bad_devices(nodes: Census, function: str | None) -> Iterator[Fault]:
    messages = {}
    for device in nodes.devices():
        try:
            canonical_name(device)
        except ValueError as error:
            messages[device] = str(error)[0].lower() + str(error)[1:].removesuffix(".")
    for node, op, device in nodes.on_devices(messages) if messages else ():
        yield _fault("device", messages[device], node, op, function)


def _with_suggestions(faults: list[Fault], graph: Graph, bodies: dict[str, NodeRoles]) -> list[Fault]:
    names = {"op": [*op_names(), *bodies], "input": graph._node_names()} if faults else {}
    made: dict[tuple[str, str], str] = {}
    for index, fault in enumerate(faults):
        missing = _MISSING_INPUT.fullmatch(fault.message)
        wanted = missing[1] if missing else fault.op if fault.kind == "op" else None
        if not wanted or len(wanted) > _LONGEST_TYPED_NAME:
            continue
        if (fault.kind, wanted) not in made and len(made) < _MOST_SUGGESTIONS:
            others = (name for name in names[fault.kind] if name != fault.node)
            made[fault.kind, wanted] = _likely_typo(wanted, others)
        faults[index] = fault._replace(advice=fault.advice + made.get((fault.kind, wanted), ""))
    return faults


def _likely_typo(wanted: str, names: Iterable[str]) -> str:
    """Suggests a name only if it is very close, since a missing node or op is seldom a typo."""
    of_like_length = (name for name in names if abs(len(name) - len(wanted)) <= _MOST_TYPOS)
    for name in nearest_names(wanted, of_like_length, 1):
        similarity = SequenceMatcher(None, wanted.lower(), name.lower(), autojunk=False).ratio()
        if similarity >= 0.75 and (1 - similarity) * (len(wanted) + len(name)) < _MOST_TYPOS + 0.5:
            return f" Did you mean {name!r}?"
    return ""

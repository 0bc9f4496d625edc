"""What is in a model."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from graphcore._core.base.limits import FREE_SUMMARY_VISITS, MAX_COSTED_INPUTS
from graphcore._core.ops.traits import CONSTANT_OPS, DEFAULTED_OPS, VARIABLE_OPS
from graphcore._core.views.elements import Operation, Tensor
from graphcore.files.sniffing import CHECKPOINT, GRAPH_DEF
from graphcore.files.sources import Source
from graphcore.graph import Graph
from graphcore.loading import load_source
from graphcore.lookup import find_output
from graphcore.reports import op_groups
from graphcore.reports.calls import choose_call
from graphcore.reports.costs import count_cost
from graphcore.reports.leftovers import Leftover, PythonCall, leftovers_in, python_calls_in
from graphcore.reports.listings import Count, SavedFunction, TensorType, list_entries, list_functions
from graphcore.reports.node_roles import LiveParts, NodeRoles
from graphcore.reports.opening import Model, Tags, as_source_or_weights
from graphcore.reports.outputs import Outputs
from graphcore.symbolic_shapes import Shape, Size

_MOST_OUTPUTS = 1000


class Parameters(NamedTuple):
    """The number of weights that the outputs use."""

    total: int
    bytes: int
    in_variables: int
    in_constants: int
    in_other_variables: int  # that the outputs do not use, such as an optimiser's; no part of the total


def _count_parameters(roles: NodeRoles, needed: int, live: LiveParts) -> Parameters:
    """Counts the weights among the needed nodes whose values are used, and those in their functions."""
    needed, variables = needed & live[None].used, roles.of_ops(VARIABLE_OPS)
    in_variables, size = roles.nodes.parameters(variables & needed)
    in_constants = 0
    for part, _, used in live.values():
        count, more = part.nodes.parameters(part.of_ops(CONSTANT_OPS) & (needed if part is roles else used))
        in_constants, size = in_constants + count, size + more
    others, _ = roles.nodes.parameters(variables & ~needed)
    return Parameters(in_variables + in_constants, size, in_variables, in_constants, others)


class CostTotals(NamedTuple):
    """The totals of `cost` for one call."""

    inputs: dict[str, Shape]  # Each open size has a name.
    macs: Size
    flops: Size
    uncounted: int  # The totals leave out this many nodes.


def _cost_totals(roles: NodeRoles, outputs: Outputs, size: int) -> CostTotals | None:
    """Gives None where the inputs say too little. Its work is bounded by the number of nodes, `size`."""
    if roles.entry_nodes.bit_count() > MAX_COSTED_INPUTS:
        return None
    try:
        found = count_cost(
            roles, choose_call(roles, guessed=outputs), most_nodes=FREE_SUMMARY_VISITS + 16 * size
        )
    except ValueError:
        return None
    if found.uncounted and found.macs == 0:
        return None
    return CostTotals(found.inputs, found.macs, found.flops, len(found.uncounted))


class Endpoint(NamedTuple):
    """An input or an output of a model."""

    name: str
    dtype: str | None  # None for an unknown op whose outputs nothing reads; then `name` is the node's
    shape: tuple[int | None, ...] | None
    op: str
    role: str


class Signature(NamedTuple):
    """The inputs and outputs of a signature, by their keys."""

    inputs: dict[str, Endpoint]
    outputs: dict[str, Endpoint]


class Summary(NamedTuple):
    """What `summarize` found."""

    kind: str  # such as "GraphDef", "SavedModel", "TensorBoard event file" or "checkpoint"
    is_text: bool
    is_gzipped: bool
    tags: list[str]
    checkpoint: str | None
    producer: int
    nodes: int
    functions: int
    function_nodes: int
    signatures: dict[str, Signature]
    inputs: list[Endpoint]
    other_inputs: list[Endpoint]  # queues and iterators, and placeholders that only support nodes read
    outputs: list[Endpoint]  # likeliest first
    unlisted_outputs: int  # nodes past `most_outputs`
    parameters: Parameters
    ops: dict[str, int]  # commonest first; this and the next two count the nodes in functions too
    unknown_ops: dict[str, int]
    devices: dict[str, int]
    leftovers: list[Leftover]
    saved_functions: list[SavedFunction]  # of a SavedModel without signatures
    entries: dict[str, TensorType]  # of a checkpoint without a graph
    python_calls: list[PythonCall]
    cost: CostTotals | None  # This is for the default signature, or the likeliest outputs.


def summarize(model: Model, tags: Tags = None, most_outputs: int | None = _MOST_OUTPUTS) -> Summary:
    """Reports the inputs, likely outputs, parameters and ops of a Graph, or of what `load` opens.

    `most_outputs` bounds the nodes that are guessed to be outputs; those of signatures are always listed.
    """
    if not isinstance(model, Graph):
        source = as_source_or_weights(model, tags)
        if source.kind == CHECKPOINT:
            return _of_checkpoint(source)
        model = load_source(source)
    roles = NodeRoles(model)
    outputs = Outputs(roles)
    summary = _summarize(roles, outputs, most_outputs)
    if not summary.signatures:
        functions, count = list_functions(model)
        if functions:  # The graph's own nodes then only save and restore the model.
            emptied = summary._replace(inputs=[], outputs=[], unlisted_outputs=0, leftovers=[])
            return emptied._replace(parameters=_in_variables(count), saved_functions=functions)
    return summary._replace(cost=_cost_totals(roles, outputs, sum(summary.ops.values())))


def summarize_edited(graph: Graph, wanted: Iterable[str]) -> Summary:
    """Summarises a graph that was made for some outputs, and lists those first. It leaves out the cost."""
    roles = NodeRoles(graph)
    tensors = (each for name in wanted if isinstance(each := find_output(graph, name), Tensor))
    roles.declared_outputs = list(dict.fromkeys([*roles.declared_outputs, *tensors]))
    return _summarize(roles, Outputs(roles), _MOST_OUTPUTS)


def _of_checkpoint(source: Source) -> Summary:
    entries, count = list_entries(source.label)
    return summarize_edited(Graph(), ())._replace(
        kind=CHECKPOINT, checkpoint=source.label, producer=0, parameters=_in_variables(count), entries=entries
    )


def _in_variables(count: Count) -> Parameters:
    return Parameters(count.elements, count.bytes, count.elements, 0, count.others)


def _summarize(roles: NodeRoles, outputs: Outputs, most_outputs: int | None) -> Summary:
    graph, source = roles.graph, next(iter(roles.graph._model.sources), None)
    ranked = outputs.ranked(most_outputs)
    needed = roles.nodes.upstream(outputs.likeliest)
    ops: Counter[str] = Counter()
    devices: Counter[str] = Counter()
    for part in (roles, *roles.bodies.values()):
        ops.update(part.op_counts)
        devices.update(part.nodes.devices())
    inputs, other_inputs = _inputs(roles, needed)
    live = roles.live_parts(outputs.likeliest)
    # Without signatures the outputs are a guess, so the weights of any work on the data count.
    others = 0 if roles.signature_tensors else roles.model & ~needed
    return Summary(
        kind=source.container or source.kind if source else GRAPH_DEF,
        is_text=bool(source and source.is_text),
        is_gzipped=bool(source and source.is_gzipped),
        tags=sorted(source.tags) if source else [],
        checkpoint=source.checkpoint if source else None,
        producer=graph._versions[0],
        nodes=roles.nodes.everything.bit_count(),
        functions=len(roles.bodies),
        function_nodes=sum(body.nodes.everything.bit_count() for body in roles.bodies.values()),
        signatures={
            name: Signature(*({key: _endpoint(t, "signature") for key, t in side.items()} for side in sides))
            for name, sides in roles.signature_tensors.items()
        },
        inputs=inputs,
        other_inputs=other_inputs,
        outputs=[_endpoint(tensor, role) for tensor, role in ranked.items()],
        unlisted_outputs=(outputs.all & ~roles.nodes_of(ranked)).bit_count(),
        parameters=_count_parameters(
            roles, needed | others, roles.live_parts(outputs.likeliest | others) if others else live
        ),
        ops=_commonest_first(ops),
        unknown_ops={op: count for op, count in _commonest_first(ops).items() if roles.is_unknown(op)},
        devices=_commonest_first(devices),
        leftovers=leftovers_in(live),
        python_calls=python_calls_in(live),
        cost=None,
        saved_functions=[],
        entries={},
    )


def _inputs(roles: NodeRoles, needed: int) -> tuple[list[Endpoint], list[Endpoint]]:
    """Gives the main inputs and the others. A tensor takes its role and place from its first group."""
    nodes = roles.nodes
    required = roles.of_ops(op_groups.PLACEHOLDERS)
    optional = roles.of_ops(DEFAULTED_OPS)
    unread = roles.unread
    used = needed | roles.model | nodes.sources(~roles.all_support) & required
    groups = [
        ("required", required & needed & ~roles.of_dtype("resource")),
        ("required", required & needed),
        ("optional", optional & used),
        ("extra", required & used),
        ("unused", required & unread),
        ("pipeline", roles.where(op_groups.ends_pipeline) & needed),
        ("chore", required | optional),
    ]
    role_of = dict.fromkeys(roles.declared_inputs, "signature")
    for role, members in groups:
        for op in nodes.operations(members):
            for tensor in op.outputs:
                role_of.setdefault(tensor, role)
    found = [_endpoint(tensor, role) for tensor, role in role_of.items()]
    others = ("pipeline", "chore", "unused") if roles.signature_tensors else ("pipeline", "chore")
    main = [each for each in found if each.role not in others]
    return main, [each for each in found if each.role in others]


def _endpoint(tensor: Tensor | Operation, role: str) -> Endpoint:
    if isinstance(tensor, Operation):
        return Endpoint(tensor.name, None, None, tensor.type, role)
    return Endpoint(tensor.name, tensor.dtype.base_dtype.name, tensor.shape._sizes, tensor.op.type, role)


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

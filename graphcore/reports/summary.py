"""What is in a model."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from graphcore._core.views.elements import Operation, Tensor
from graphcore.reports import op_groups
from graphcore.reports.leftovers import Leftover, leftovers_behind
from graphcore.reports.node_roles import NodeRoles
from graphcore.reports.opening import as_graph
from graphcore.reports.outputs import Outputs
from graphcore.reports.weights import Parameters, count_parameters

if TYPE_CHECKING:
    from graphcore.files.sources import Tags
    from graphcore.reports.opening import Model


class Endpoint(NamedTuple):
    name: str
    dtype: str | None  # None for an unknown op whose outputs nothing reads; then `name` is the node's
    shape: tuple[int | None, ...] | None
    op: str
    role: str


class Signature(NamedTuple):
    inputs: dict[str, Endpoint]
    outputs: dict[str, Endpoint]


class Summary(NamedTuple):
    kind: str  # "GraphDef", "MetaGraphDef" or "SavedModel"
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


def summarize(model: Model, tags: Tags = None, most_outputs: int | None = 1000) -> Summary:
    """The inputs, likely outputs, parameters and ops of a Graph, or of anything that `load` opens.

    `most_outputs` bounds the nodes that are guessed to be outputs; those of signatures are always listed.
    """
    graph = as_graph(model, tags)
    roles, source = NodeRoles(graph), next(iter(graph._model.sources), None)
    outputs = Outputs(roles)
    ranked = outputs.ranked(most_outputs)
    needed = roles.nodes.upstream(outputs.likeliest)
    ops: Counter[str] = Counter()
    devices: Counter[str] = Counter()
    for part in (roles, *roles.bodies.values()):
        ops.update({op: members.bit_count() for op, members in part.by_op.items()})
        devices.update(part.nodes.devices())
    inputs, other_inputs = _inputs(roles, needed)
    return Summary(
        kind=source.kind if source else "GraphDef",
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
        parameters=count_parameters(roles, needed if roles.signature_tensors else needed | roles.model),
        ops=_commonest_first(ops),
        unknown_ops={op: count for op, count in _commonest_first(ops).items() if roles.is_unknown(op)},
        devices=_commonest_first(devices),
        leftovers=leftovers_behind(roles, outputs.likeliest),
    )


def _inputs(roles: NodeRoles, needed: int) -> tuple[list[Endpoint], list[Endpoint]]:
    nodes = roles.nodes
    required, optional = (
        roles.of_ops(op_groups.PLACEHOLDERS),
        roles.by_op.get("PlaceholderWithDefault", 0),
    )
    unread = ~nodes.sources(-1)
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
    return [each for each in found if each.role not in others], [
        each for each in found if each.role in others
    ]


def _endpoint(tensor: Tensor | Operation, role: str) -> Endpoint:
    if isinstance(tensor, Operation):
        return Endpoint(tensor.name, None, None, tensor.type, role)
    return Endpoint(tensor.name, tensor.dtype.base_dtype.name, tensor.shape._sizes, tensor.op.type, role)


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

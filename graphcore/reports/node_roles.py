"""Sorts nodes into the model and its support nodes. A set of nodes is an int with a bit for each node."""

from collections.abc import Callable, Container, Iterable
from functools import cached_property
from typing import NamedTuple, TypeAlias

from graphcore._core.analysis.census import Census
from graphcore._core.analysis.liveness import live_nodes
from graphcore._core.ops.registry import op_definition
from graphcore._core.ops.traits import ASSIGNMENT_OPS, DEFAULTED_OPS, VARIABLE_OPS
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.reports import op_groups


def union(sets: Iterable[int]) -> int:
    members = 0
    for each in sets:
        members |= each
    return members


class LivePart(NamedTuple):
    part: "NodeRoles"
    running: int
    used: int  # Some output of each of these nodes is used.


LiveParts: TypeAlias = dict[str | None, LivePart]  # It has the graph, as None, and each function that runs.


class NodeRoles:
    """Works out each set of nodes on first need."""

    def __init__(self, graph: Graph, function: str | None = None) -> None:
        """Given a function, it covers that function's body in place of the graph."""
        self.graph = graph
        self.nodes = Census(graph, function)
        self.op_counts = self.nodes.count_ops()

    @cached_property
    def bodies(self) -> dict[str, "NodeRoles"]:
        return {name: NodeRoles(self.graph, name) for name in self.graph._function_names()}

    @cached_property
    def op_by_name(self) -> dict[str, str]:
        return dict(self.nodes.labels(-1))

    def of_ops(self, ops: Container[str]) -> int:
        return self.where(ops.__contains__)

    def where(self, accepts_op: Callable[[str], object]) -> int:
        return self.nodes.of_ops(filter(accepts_op, self.op_counts))

    def of_dtype(self, name: str) -> int:
        return self.nodes.of_dtype(as_dtype(name).as_datatype_enum)

    def is_unknown(self, op: str) -> bool:
        return op not in self.bodies and op_definition(op) is None

    def functions_of(self, members: int) -> list[str]:
        """Lists the functions that these nodes call, however indirectly, in the library's order."""
        found: set[str] = set()
        pending = [(self, members)] if self.bodies else []
        while pending:
            caller, nodes = pending.pop()
            named = caller.nodes.references(nodes) | caller.nodes.count_ops(nodes).keys()
            new = {name for name in named if name in self.bodies} - found
            found |= new
            pending += [(self.bodies[name], -1) for name in new]
        return [name for name in self.bodies if name in found]

    def live_parts(self, members: int, outputs: Iterable[Tensor] = ()) -> LiveParts:
        """Finds what runs for these nodes and tensors. What lies behind a signature's input does not."""
        found = live_nodes(self.nodes, members, list(outputs), self.declared_inputs)
        parts: dict[str | None, NodeRoles] = {None: self}
        parts.update(self.bodies.items())
        return {name: LivePart(part, *found[name]) for name, part in parts.items() if name in found}

    @cached_property
    def scalars(self) -> int:
        return self.nodes.scalars()

    @cached_property
    def unread(self) -> int:
        """The nodes whose outputs nothing reads."""
        return self.nodes.everything & ~self.nodes.sources(-1)

    @cached_property
    def signature_tensors(self) -> dict[str, tuple[dict[str, Tensor], dict[str, Tensor]]]:
        """The inputs and outputs of each signature that takes or gives tensors, the default one first."""
        graph = self.graph
        if not graph._model.has_signatures:
            return {}
        from graphcore.model.signatures import served_names, tensors_by_key  # protobuf is slow to import

        served = {name: graph.signatures[name] for name in served_names(graph.signatures)}
        return {
            name: (tensors_by_key(graph, each.inputs), tensors_by_key(graph, each.outputs))
            for name, each in served.items()
        }

    def nodes_of(self, elements: Iterable[Tensor | Operation]) -> int:
        return self.nodes.of(each.op if isinstance(each, Tensor) else each for each in elements)

    @cached_property
    def declared_inputs(self) -> list[Tensor]:
        return list(dict.fromkeys(t for given, _ in self.signature_tensors.values() for t in given.values()))

    @cached_property
    def declared_outputs(self) -> list[Tensor]:
        """The outputs of the signatures, and what a graph that was a function returns."""
        tensors = [tensor for _, outputs in self.signature_tensors.values() for tensor in outputs.values()]
        returns = self.nodes.operations(self.of_ops(op_groups.RETURNS))
        return list(dict.fromkeys([*tensors, *(tensor for op in returns for tensor in op.inputs)]))

    @cached_property
    def entry_nodes(self) -> int:
        """Where data comes in. A scalar with a default is a setting, such as a dropout rate."""
        defaulted = self.of_ops(DEFAULTED_OPS)
        defaulted &= ~self.nodes.scalars(defaulted)
        pipelines = self.where(op_groups.ends_pipeline)
        return (
            self.of_ops(op_groups.PLACEHOLDERS) | defaulted | pipelines | self.nodes_of(self.declared_inputs)
        )

    @cached_property
    def _by_scope(self) -> dict[str, int]:
        return self.nodes.by_scope(op_groups.support_role_of_scope)

    @cached_property
    def _support_by_op(self) -> dict[str, int]:
        roles = {op: op_groups.support_role_of_op(op) for op in self.op_counts}
        support_nodes = {
            role: self.nodes.of_ops(op for op in roles if roles[op] == role)
            for role in op_groups.SUPPORT_ROLES
        }
        savers = [
            name
            for name, body in self.bodies.items()
            if "saver" in map(op_groups.support_role_of_op, body.op_counts)
        ]
        if savers:
            support_nodes["saver"] |= self.nodes.referring_to(savers)
        if support_nodes["saver"]:  # a saver's result is the file name, passed on once it is done
            support_nodes["saver"] |= self.nodes.readers(
                support_nodes["saver"], control=True
            ) & self.of_dtype("string")
        return support_nodes

    @cached_property
    def _all_gradients(self) -> int:
        seeds = (self._support_by_op["gradient"] | self._by_scope.get("gradient", 0)) & ~self.entry_nodes
        return self.nodes.downstream(seeds)

    @cached_property
    def _answering_gradients(self) -> int:
        """The gradients that are part of the answer, such as forces. Nothing trains in such a graph."""
        nodes, gradients = self.nodes, self._all_gradients
        if not gradients or gradients & (self._support_by_op["update"] | self.of_ops(ASSIGNMENT_OPS)):
            return 0
        logged = nodes.downstream(union(self._support_by_op[role] for role in ("summary", "assert", "saver")))
        ends = gradients & self.unread & nodes.with_outputs() & ~logged
        named, has_weights = ends & ~self._by_scope.get("gradient", 0), self.of_ops(VARIABLE_OPS)
        if named and not has_weights:
            return gradients & nodes.upstream(named)
        # A gradient by the weights has their shape, and one by the data has a batch.
        shapes = {tensor.shape._sizes for op in nodes.operations(self.entry_nodes) for tensor in op.outputs}
        answers = (
            op
            for op in nodes.operations(named if has_weights else ends)
            if (shape := op.outputs[0].shape._sizes) and (shape in shapes or (named and None in shape))
        )
        return gradients & nodes.upstream(nodes.of(answers) | self.nodes_of(self.declared_outputs))

    @cached_property
    def _gradients(self) -> int:
        return self._all_gradients & ~self._answering_gradients

    @cached_property
    def trains(self) -> bool:
        return bool(self.support_nodes["gradient"]) and not self._answering_gradients

    @cached_property
    def fed(self) -> int:
        """The nodes whose values depend on the data, by way of no support node."""
        support = union(self._support_by_op.values()) & ~self._answering_gradients | self._gradients
        barred = support | self.of_ops(op_groups.SHAPE_READERS)
        return self.nodes.downstream(self.entry_nodes, within=~barred)

    @cached_property
    def support_nodes(self) -> dict[str, int]:
        """The support nodes by their role. No node has two roles."""
        found = {"gradient": self._gradients & ~self._support_by_op["update"]}
        for role in ("saver", "initialiser", "assert", "summary", "update"):
            seeds = self._support_by_op[role] | (self._by_scope.get(role, 0) & ~self.fed)
            members = self._asserts() if role == "assert" else self.nodes.downstream(seeds, ~self.fed)
            found[role] = members & ~union(found.values())
        kept = self.nodes_of(self.declared_outputs) | self.entry_nodes
        return {role: found[role] & ~kept for role in op_groups.SUPPORT_ROLES}

    def _asserts(self) -> int:
        """Finds the asserts, and the conditions that only they read."""
        asserts = self._support_by_op["assert"] | self._by_scope.get("assert", 0)
        if not asserts:
            return 0
        conditions = self.nodes.upstream(asserts, within=self.of_dtype("bool")) & ~asserts
        shared = self.nodes.upstream(~(conditions | asserts), within=conditions)
        return asserts | (conditions & ~shared)

    @cached_property
    def all_support(self) -> int:
        return union(self.support_nodes.values())

    @cached_property
    def model(self) -> int:
        """The nodes that work on the data, and all that they need."""
        working = self.fed & ~self.all_support & ~self.entry_nodes
        return self.nodes.upstream(working | self.nodes_of(self.declared_outputs))

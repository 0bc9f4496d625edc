"""What one call of a model costs, as formulas over the sizes of its inputs."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from graphcore._core.views.cost_rows import CostRows
from graphcore._core.views.elements import Tensor
from graphcore.lookup import Named
from graphcore.reports.calls import Call, choose_call
from graphcore.reports.listings import list_functions
from graphcore.reports.node_roles import NodeRoles
from graphcore.reports.open_sizes import OpenSizes
from graphcore.reports.opening import Model, Tags, as_graph
from graphcore.symbolic_shapes import Inputs, Shape, Size, read_inputs
from graphcore.wording import some


class NodeCost(NamedTuple):
    """What one node costs."""

    op: str
    macs: Size
    flops: Size
    parameters: int  # A weight belongs to the first node that reads it.


class Share(NamedTuple):
    """What the nodes of one op, or of one name scope, cost together."""

    macs: Size
    flops: Size
    parameters: int


class Cost:
    """The totals are ints, or `SymbolicSize` formulas. They leave out the nodes in `uncounted`."""

    def __init__(self, rows: CostRows, signature: str | None, inputs: dict[str, Shape]) -> None:
        self._rows = rows
        self.signature = signature
        self.inputs = inputs  # These are the shapes that it was counted for, by key or tensor.
        self.macs, self.flops, self.parameters = rows.macs, rows.flops, rows.parameters
        self.uncounted = rows.uncounted  # It has the reason for each node.

    @cached_property
    def peak_bytes(self) -> Size:
        """The most that activations hold at once, if the nodes run one by one in the graph's order."""
        return self._rows.peak_bytes()

    @cached_property
    def unsized(self) -> list[str]:
        """The nodes whose outputs `peak_bytes` leaves out, since their size is unknown."""
        return self._rows.unsized()

    @cached_property
    def nodes(self) -> dict[str, NodeCost]:
        """The nodes that do arithmetic or read parameters, in order. A loop's nodes count all iterations."""
        return {row[0]: NodeCost(*row[1:]) for row in self._rows.by_node()}

    @cached_property
    def ops(self) -> dict[str, Share]:
        """Sums the nodes by their op."""
        return {row[0]: Share(*row[1:]) for row in self._rows.by_op()}

    def scopes(self, depth: int = 1) -> dict[str, Share]:
        """Sums the nodes by the first `depth` parts of their names, so the shares add up to the totals.

        A part such as "StatefulPartitionedCall" stays in the name, but does not count towards the depth.
        """
        if depth < 1:
            raise ValueError(f"The depth of scopes is at least 1, not {depth}.")
        return {row[0]: Share(*row[1:]) for row in self._rows.by_scope(min(depth, 1 << 30))}

    def _shares_of(self, roles: NodeRoles, groups: list[list[int]], within: int) -> dict[int, Share]:
        return {row[0]: Share(*row[1:]) for row in self._rows.by_group(roles.nodes, groups, within)}

    def __repr__(self) -> str:
        left_out = f", {len(self.uncounted)} uncounted" if self.uncounted else ""
        return f"<cost: macs = {self.macs}, {self.parameters} parameters{left_out}>"


def cost(
    model: Model,
    inputs: Inputs | None = None,
    signature: str | None = None,
    *,
    outputs: Named | Iterable[Named] | None = None,
    tags: Tags = None,
) -> Cost:
    """Counts the multiply-adds, flops, parameters and peak memory of one call, without running it.

    `inputs` gives shapes as for `infer_shapes`. The open sizes of the other inputs get names. The call
    computes `outputs`, or else those of the signature, or else the likeliest ones.
    """
    roles = NodeRoles(as_graph(model, tags))
    if outputs is None and not roles.signature_tensors and (functions := list_functions(roles.graph)[0]):
        names = some(dict.fromkeys(repr(each.name) for each in functions))
        raise ValueError(
            f"{roles.graph._model.sources[0].label} has no signatures. Choose one of its functions with "
            f"--function, or with `load(path, function=...)`: {names}."
        )
    found = count_cost(roles, choose_call(roles, signature, outputs), inputs)
    if roles.graph is not model:
        found._rows.release_graph()
    return found


def count_cost(roles: NodeRoles, call: Call, inputs: Inputs | None = None, most_nodes: int = 0) -> Cost:
    """`most_nodes` lowers the limit on the nodes that inference visits inside functions."""
    given = read_inputs(roles.graph, _by_tensor(roles, call, inputs))
    ends = call.nodes | roles.nodes_of(call.outputs)
    needed = roles.nodes.upstream(ends, control=True)
    open_sizes = OpenSizes(_other_inputs(roles, call, given, needed), given)
    fed = list(call.inputs.values())

    def count(watches_sizes: bool) -> CostRows:
        tie = open_sizes.tie if watches_sizes else None
        shapes = open_sizes.shapes()
        return CostRows(roles.nodes, shapes, call.outputs, call.nodes, needed, fed, tie, most_nodes)

    rows = count(open_sizes.may_be_tied)
    if rows.was_tied:  # Some open sizes now share a name, so inference starts again.
        rows = count(False)
    if rows.failure is not None:
        raise ValueError(rows.failure)
    keys = {tensor.name: key for key, tensor in call.inputs.items()}
    return Cost(rows, call.signature, {keys.get(name, name): s for name, s in open_sizes.shapes().items()})


def _by_tensor(roles: NodeRoles, call: Call, inputs: Inputs | None) -> Inputs | None:
    """A key means the input of the chosen signature, unless a node has that name."""
    if not call.inputs or not isinstance(inputs, Mapping):
        return inputs
    found = {}
    for key, shape in inputs.items():
        is_key = isinstance(key, str) and key in call.inputs and roles.graph._find_tensor(key) is None
        named = call.inputs[str(key)] if is_key else key
        if named in found:
            raise ValueError(f"The input {key!r} is given twice.")
        found[named] = shape
    return found  # type: ignore[return-value]


def _other_inputs(roles: NodeRoles, call: Call, given: dict[str, Shape], needed: int) -> dict[Tensor, str]:
    """Finds the inputs that the call needs but whose shapes are not given, with a word to name each by."""
    found = {tensor: key for key, tensor in call.inputs.items() if tensor.name not in given}
    named = [tensor for name in given if (tensor := roles.graph._find_tensor(name)) is not None]
    whole = roles.nodes_of(tensor for tensor in [*named, *found] if len(tensor.op.outputs) == 1)
    if others := roles.entry_nodes & needed & ~whole:
        if call.inputs:  # What lies behind them does not run.
            ends = call.nodes | roles.nodes_of(call.outputs)
            needed = roles.nodes.upstream(ends, within=~roles.nodes_of(call.inputs.values()), control=True)
        for op in roles.nodes.operations(others & needed):
            for tensor in op.outputs:
                if tensor.name not in given:
                    found.setdefault(tensor, op.name.rpartition("/")[2])
    return found

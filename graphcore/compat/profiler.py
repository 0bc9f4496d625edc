"""`tf.profiler.profile`, for counts of float operations and of parameters.

It counts the ops that TensorFlow counts, as TensorFlow does, so that scripts print the figures that they
always did. `graphcore.cost` also sees into functions and loops, and takes open sizes.
"""

import sys
from collections.abc import Callable, Mapping
from math import prod
from types import SimpleNamespace
from typing import Any, Self

from graphcore._core.ops.traits import VARIABLE_OPS
from graphcore._core.views.elements import Operation, Tensor
from graphcore.compat.graph_keys import GraphKeys
from graphcore.files.atomic import atomic_writer
from graphcore.graph import Graph, get_default_graph
from graphcore.model.variables import Variable
from graphcore.public_names import imported

_TRAINABLE = "_trainable_variables"
_NO_FILTERS: dict[str, list[str]] = {
    **{f"{kind}_regexes": [".*"] for kind in ("account_type", "start_name", "show_name")},
    **{f"{kind}_regexes": [] for kind in ("trim_name", "hide_name")},
}


def _sizes(tensor: Tensor) -> list[int]:
    if not tensor.shape.is_fully_defined():
        raise ValueError(f"The shape {tensor.shape} of {tensor.name!r} is not fully known.")
    return [size or 0 for size in tensor.shape.as_list()]


def _in(op: Operation, position: int = 0) -> int:
    return prod(_sizes(op.inputs[position]))


def _out(op: Operation) -> int:
    return prod(_sizes(op.outputs[0]))


def _product(op: Operation) -> int:
    is_flipped = op.get_attr("transpose_a" if op.type == "MatMul" else "adj_x")
    return 2 * _out(op) * _sizes(op.inputs[0])[-2 if is_flipped else -1]


def _convolution(op: Operation, summed_axes: slice) -> int:
    return _in(op) and 2 * _out(op) * prod(_sizes(op.inputs[1])[summed_axes])


def _backward_convolution(op: Operation, image: Tensor, kernel: Tensor) -> int:
    positions = prod(_sizes(image)[:-1])
    return 2 * positions * prod(_sizes(kernel)) // prod(op.get_attr("strides"))


_COUNTS: dict[str, Callable[[Operation], int]] = {
    op: count
    for ops, count in {
        "AssignAdd AssignSub BiasAdd Log Mean Neg Reciprocal Square": _in,
        "Add AddV2 Maximum Minimum Mul Pow RealDiv Sub": _out,
        "Equal Greater GreaterEqual Less LessEqual NotEqual": _out,
        "Rsqrt": lambda op: 2 * _in(op),
        "SquaredDifference": lambda op: 2 * _out(op),
        "RsqrtGrad": lambda op: 4 * _out(op),
        "Softmax": lambda op: 5 * _in(op),
        "L2Loss": lambda op: 3 * _in(op) - 1,
        "ArgMax ArgMin BiasAddGrad Sum": lambda op: _in(op) - _out(op),
        "AddN": lambda op: _in(op) * (len(op.inputs) - 1),
        "AvgPool MaxPool": lambda op: _out(op) * prod(op.get_attr("ksize")),
        "AvgPoolGrad": lambda op: 2 * _in(op, 1) * prod(op.get_attr("ksize")),
        "MaxPoolGrad": lambda op: _in(op, 1) * (prod(op.get_attr("ksize")) + 1),
        "BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul": _product,
        "Conv2D Conv3D": lambda op: _convolution(op, slice(-1)),
        "DepthwiseConv2dNative Dilation2D": lambda op: _convolution(op, slice(2)),
        "Conv2DBackpropInput": lambda op: _backward_convolution(op, op.outputs[0], op.inputs[1]),
        "Conv2DBackpropFilter": lambda op: _backward_convolution(op, op.inputs[0], op.outputs[0]),
    }.items()
    for op in ops.split()
}


class ProfileOptionBuilder:
    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self._options = dict(options or {})

    @staticmethod
    def float_operation() -> dict[str, Any]:
        return {"account_type_regexes": [".*"], "select": ["float_ops"], "output": "stdout"}

    @staticmethod
    def trainable_variables_parameter() -> dict[str, Any]:
        return {"account_type_regexes": [_TRAINABLE], "select": ["params"], "output": "stdout"}

    def with_empty_output(self) -> Self:
        return self._with_output("none")

    def with_stdout_output(self) -> Self:
        return self._with_output("stdout")

    def with_file_output(self, outfile: str) -> Self:
        return self._with_output(f"file:outfile={outfile}")

    def _with_output(self, output: str) -> Self:
        self._options["output"] = output
        return self

    def order_by(self, attribute: str) -> Self:
        """Has no effect: the report lists the largest counts first."""
        return self

    def build(self) -> dict[str, Any]:
        return dict(self._options)


def profile(
    graph: Graph | None = None,
    run_meta: object = None,
    op_log: object = None,
    cmd: str = "scope",
    options: Mapping[str, Any] | None = None,
) -> Any:
    """Returns a message with `total_float_ops` and `total_parameters`, and a child for each counted node.

    With `cmd="op"` a child stands for all the nodes of one op.
    """
    graph = graph or get_default_graph()
    options = options or ProfileOptionBuilder.trainable_variables_parameter()
    is_trainable_only = options.get("account_type_regexes") == [_TRAINABLE]
    if not {"float_ops", "params"}.issuperset(options.get("select", ())) or _filters_nodes(options):
        raise NotImplementedError("graphcore counts the float_ops and params of a whole graph, and no more.")
    if is_trainable_only:
        ops = [variable.op for variable in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)]
    else:
        counted = _COUNTS.keys() | VARIABLE_OPS if "params" in options.get("select", ()) else _COUNTS
        ops = [op for kind in sorted(counted) for op in graph._operations_of_type(kind)]
    messages = imported("graphcore.core.profiler.tfprof_output_pb2")
    root = (messages.MultiGraphNodeProto if cmd in ("op", "code") else messages.GraphNodeProto)()
    root.name, skipped = "_TFProfRoot", 0
    counts: dict[str, list[int]] = {}
    for op in ops:
        try:
            is_variable = op.type in VARIABLE_OPS
            count = Variable(op).shape.num_elements() or 0 if is_variable else _COUNTS[op.type](op)
            counts.setdefault(op.type if cmd == "op" else op.name, [0, 0])[is_variable] += count
        except ValueError:
            skipped += 1
    for name, (flops, parameters) in sorted(counts.items(), key=lambda item: item[1], reverse=True):
        totals = {"total_float_ops": flops, "total_parameters": parameters}
        root.children.add(name=name, float_ops=flops, parameters=parameters, **totals)
        root.total_float_ops += flops
        root.total_parameters += parameters
    if skipped:
        print(f"{skipped} ops are not counted, since their shapes are not fully known.", file=sys.stderr)
    _report(root, options.get("output", "stdout"))
    return root


def _filters_nodes(options: Mapping[str, Any]) -> bool:
    return any(
        value not in (_NO_FILTERS[key], [_TRAINABLE])
        if key in _NO_FILTERS
        else key.startswith("min_") and value > 1
        for key, value in options.items()
    )


def _statistic(graph: Graph, node: Any, statistic_type: str) -> SimpleNamespace:
    """Its `value` is None for an op that is not counted. ValueError if a shape is not fully known."""
    value = None
    if statistic_type == "flops" and node.op in _COUNTS:
        value = _COUNTS[node.op](graph.get_operation_by_name(node.name))
    return SimpleNamespace(statistic_type=statistic_type, value=value)


def _report(root: Any, output: str) -> None:
    rows = [root, *root.children]
    text = "".join(
        f"{one.name} ({one.total_float_ops} flops, {one.total_parameters} params)\n" for one in rows
    )
    if output.startswith("file:outfile="):
        with atomic_writer(output.removeprefix("file:outfile=")) as stream:
            stream.write(text.encode())
    elif output.startswith("stdout"):
        print(text, end="")

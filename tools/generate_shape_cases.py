"""Write tests/data/shape_cases.jsonl.gz: a few of TensorFlow's answers and refusals for every op.

Usage: generate_shape_cases.py RECORDING...

A recording is gzipped JSON lines, each with an "op", a base64 "graph_def" whose node "op" is under
test, and "expect": either {"outputs": [[dtype, shape], ...]} or {"error": ...}. The most varied
cases of each op are kept. TensorFlow is asked here about the ops that no recording covers.
"""

import argparse
import base64
import gzip
import json
import multiprocessing
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2

import graphcore
from graphcore._core.ops.registry import op_definition, op_names

TARGET = Path(__file__).parent.parent / "tests/data/shape_cases.jsonl.gz"
ANSWERS, REFUSALS = 4, 2  # kept for each op
WALKS = 4
SHAPES: list[list[int | None]] = [[], [3], [None], [4], [3, 4], [None, 4], [3, 5], [2, 3, 4], [2, 3, 4, 5]]
PLAIN_ATTRS = {
    "type": "type: DT_FLOAT",
    "int": "i: 1",
    "float": "f: 0.5",
    "bool": "b: false",
    "string": "s: 'a'",
    "shape": "shape { dim { size: 3 } }",
    "func": "func { name: 'f' }",
}

# For some inputs to these ops graphcore differs on purpose, as docs/differences.md says.
# Such cases are left out, and tests/rules/ has the true answers.
DIFFERENT = re.compile(
    r"""AudioMicrofrontend | .*StreamResourceDeserialize | Conv3D | EnsureShape | (Not)?Equal
    | ExtractVolumePatches | .*FFTND | Fractional...Pool | GatherV2 | Matrix(Set)?DiagV. | ReadVariableOp
    | QuantizedDepthwiseConv2DWithBiasAndRelu.* | SleepIdentityOp | SoftmaxCrossEntropyWithLogits | SplitV
    | MaxPool(V2|WithArgmax)? | TensorListGather | TensorListPopBack
    | _MklQuantizedConv2DWithBiasAndRequantize
    | _+Mkl.*(Concat|FilterWithBias|PadWith|QuantizedDepthwise|SparseMatrix).*""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Case:
    graph_def: bytes
    outputs: list[Any] | None  # None for a refusal
    kind: str  # cases of one kind are alike


def read_recordings(paths: list[Path]) -> dict[str, list[Case]]:
    cases = defaultdict(list)
    for path in paths:
        for line in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
            outputs = line["expect"].get("outputs")
            kind = reason(line["expect"]["error"]) if outputs is None else str([s for _, s in outputs])
            cases[line["op"]].append(Case(base64.b64decode(line["graph_def"]), outputs, kind))
    return cases


def reason(message: str) -> str:
    return "".join(filter(str.isalpha, message.partition(" for '")[0]))


def outputs_of(graph: Any) -> list[Any]:
    return [
        [tensor.dtype.as_datatype_enum, None if tensor.shape.rank is None else tensor.shape.as_list()]
        for tensor in graph.get_operation_by_name("op").outputs
    ]


def ask(graph_def: bytes) -> Case:
    with tf.Graph().as_default() as graph:
        try:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph_def), name="")
        except (ValueError, tf.errors.OpError) as error:
            return Case(graph_def, None, reason(str(error)))
    return Case(graph_def, outputs_of(graph), graph_def.hex())


def graphcore_agrees(case: Case) -> bool:
    graph = graphcore.Graph()
    try:
        graph.import_graph_def(case.graph_def)
    except graphcore.errors.OpError:
        return case.outputs is None
    return outputs_of(graph) == case.outputs


def plain_node(op_def: Any) -> Any:
    """A node without inputs, whose attrs have their defaults or else the plainest allowed values."""
    node = tf.compat.v1.NodeDef(name="op", op=op_def.name)
    for attr in op_def.attr:
        value, allowed = node.attr[attr.name], attr.allowed_values.list
        kind = attr.type.removeprefix("list(").removesuffix(")")
        if attr.HasField("default_value"):
            value.CopyFrom(attr.default_value)
            continue
        item = PLAIN_ATTRS[kind]
        if allowed.s:
            item = f"s: '{allowed.s[0].decode()}'"
        elif allowed.type and tf.float32.as_datatype_enum not in allowed.type:
            item = f"type: {allowed.type[0]}"
        elif attr.type == "int" and attr.minimum > 1:
            item = f"i: {attr.minimum}"
        length = max(attr.minimum, 1)
        if attr.name in ("ksize", "strides"):
            length = 5 if "3D" in op_def.name else 4
        text = item if kind == attr.type else f"list {{ {f'{item} ' * length} }}"
        text_format.Parse(text, value)
    if "Thost_inputs" in node.attr:  # the operands of a fused op, and their ranges
        node.attr["Thost_inputs"].list.type.extend([tf.float32.as_datatype_enum] * 6)
        node.attr["Thost_outputs"].list.type.extend([tf.float32.as_datatype_enum] * 3)
    if "equation" in node.attr:
        node.attr["equation"].s = b"ab->ba"
    if "table_id" in node.attr:  # the default picks no table
        node.attr["table_id"].i = 0
    return node


def input_kinds(op_def: Any, node: Any) -> Iterator[tuple[int, bool]]:
    """The dtype of each input, and whether it is a reference."""
    for arg in op_def.input_arg:
        if arg.type_list_attr:
            dtypes = node.attr[arg.type_list_attr].list.type
        else:
            count = node.attr[arg.number_attr].i if arg.number_attr else 1
            dtypes = [arg.type or node.attr[arg.type_attr].type] * count
        yield from ((dtype, arg.is_ref) for dtype in dtypes)


def fed_graph(op_def: Any, node: Any, shapes: list[Any]) -> bytes:
    """If the op reads a variable, the shape for that input is the variable's."""
    graph_def = tf.compat.v1.GraphDef()
    graph_def.versions.producer = (op_def.deprecation.version or tf.version.GRAPH_DEF_VERSION) - 1
    for (dtype, is_ref), shape in zip(input_kinds(op_def, node), shapes, strict=True):
        feed = graph_def.node.add(
            name=f"x{len(graph_def.node)}", op="VariableV2" if is_ref else "Placeholder"
        )
        if dtype == tf.resource and not is_ref and op_def.name.startswith(("Resource", "Assign")):
            feed.op, dtype = "VarHandleOp", tf.float32.as_datatype_enum
        feed.attr["dtype"].type = dtype
        feed.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    names = [feed.name for feed in graph_def.node]
    graph_def.node.append(node)
    graph_def.node[-1].input.extend(names)
    return bytes(graph_def.SerializeToString(deterministic=True))


def explore(op: str, found: Any) -> None:
    """Give one input after another a shape that is accepted, noting the refusals on the way."""
    op_def = op_def_pb2.OpDef.FromString(op_definition(op))
    node, dice = plain_node(op_def), random.Random(op)
    found.send(ask(fed_graph(op_def, node, [[3] for _ in input_kinds(op_def, node)])))
    for _ in range(WALKS):
        shapes: list[Any] = [None for _ in input_kinds(op_def, node)]
        last = ask(fed_graph(op_def, node, shapes))
        found.send(last)
        for index in range(len(shapes) if last.outputs is not None else 0):
            for shape in dice.sample(SHAPES, len(SHAPES)):
                case = ask(fed_graph(op_def, node, [*shapes[:index], shape, *shapes[index + 1 :]]))
                if case.outputs is not None:
                    shapes[index], last = shape, case
                    break
                found.send(case)
        found.send(last)


def explore_safely(op: str) -> list[Case]:
    """In a child process, as some inputs abort TensorFlow."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=explore, args=(op, theirs))
    child.start()
    theirs.close()
    cases = []
    try:
        while True:
            cases.append(ours.recv())
    except EOFError:
        child.join()
    return cases


def varied(cases: list[Case], count: int) -> list[Case]:
    """The first of each kind, and a second case if all are of one kind."""
    firsts: dict[str, Case] = {}
    for case in cases:
        firsts.setdefault(case.kind, case)
    chosen = list(firsts.values()) if len(firsts) > 1 else cases[:2]
    return list({case.graph_def: case for case in chosen}.values())[:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path, nargs="+")
    recorded = read_recordings(parser.parse_args().recordings)
    lines = []
    for op in sorted(op_names()):
        cases = recorded[op] or explore_safely(op)
        if DIFFERENT.fullmatch(op):
            cases = [case for case in cases if graphcore_agrees(case)]
        answers = varied([case for case in cases if case.outputs is not None], ANSWERS)
        refusals = varied([case for case in cases if case.outputs is None], REFUSALS)
        if not answers:
            print(f"{op}: no accepted case")
        # Hexadecimal compresses better than base64.
        lines += [
            json.dumps(
                {"op": op, "graph_def": c.graph_def.hex(), "outputs": c.outputs}, separators=(",", ":")
            )
            for c in answers + refusals
        ]
    TARGET.write_bytes(gzip.compress("".join(f"{line}\n" for line in lines).encode(), mtime=0))
    print(f"{len(lines)} cases, {TARGET.stat().st_size} bytes")


if __name__ == "__main__":
    main()

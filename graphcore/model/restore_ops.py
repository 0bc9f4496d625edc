"""Asks a model which checkpoint entry fills each of its variables and tables, and which nodes fill tables.

A mark that `save` wrote decides. Then come the restore op and the object graph. Where the file names no
restore op, a variable that no saver restores takes the entry of its own name, as it would from a new Saver.
"""

import math
import re
from collections import defaultdict
from functools import cache

from graphcore._core.base.limits import MAX_OUTPUTS
from graphcore._core.ops.traits import CALL_OPS, TABLE_INITIALISER_OPS, VARIABLE_OPS
from graphcore._core.passes import state_queries
from graphcore._core.passes.inline import inline_calls
from graphcore._core.passes.needed_inputs import unfed_placeholders_of_each
from graphcore._core.passes.restores import restored_entries
from graphcore._core.views.elements import Operation
from graphcore._core.views.graph import GraphRows
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.dtypes import string
from graphcore.messages import MetaGraphDef, TensorProto
from graphcore.model.bindings import Binding, Entry, Holder, Origin, StateKey, bind
from graphcore.model.function_names import functions_mention
from graphcore.model.marks import Mark
from graphcore.model.object_graphs import entries_by_handle
from graphcore.model.stored_files import NodeBatch
from graphcore.names import without_port

_PART = re.compile(r"(.+)/part_([0-9]{1,9})")


def find_bindings(
    graph: GraphRows,
    batch: NodeBatch,
    meta_graph: MetaGraphDef,
    holders: list[Holder],
    marks: dict[int, Mark | None],
) -> dict[StateKey, Binding]:
    is_guessed = batch.says_nothing(graph)
    origins: dict[object, Origin] = defaultdict(lambda: Origin(batch.checkpoint, is_guessed))
    found: dict[StateKey, Binding] = {}
    for node, _, _, key in holders:
        mark = marks.get(node)
        if mark and mark.entries is not None:
            found[key] = bind(origins[mark.model], mark.entries, mark.value)
        elif node in marks and mark is None:
            found[key] = Binding(origins[None], fault="its attr _graphcore_mark is damaged")
    rest = [holder for holder in holders if holder[3] not in found]
    if not rest:
        return found
    declared = graph._find_operation(without_port(meta_graph.saver_def.restore_op_name))
    try:
        restored = entries_of_savers(graph, batch.nodes, declared.name if declared else None)
    except ValueError as error:
        return found | {key: Binding(origins[None], fault=str(error)) for *_, key in rest}
    captured = entries_by_handle(graph, meta_graph.object_graph_def)
    unrestored = [node for node, _, op, key in rest if op in VARIABLE_OPS and key not in restored]
    parts = {} if declared else _part_entries([graph._operation_at(node) for node in unrestored if node >= 0])
    for _, name, op, key in rest:
        saver, entries = restored.get(key, (None, ()))
        if not entries and name in captured:
            entries = (Entry(captured[name]),)
        elif not entries and not declared and op in VARIABLE_OPS:
            entries = (Entry(name), *parts.get(name, ()))
        if key not in found or not found[key].entries:
            found[key] = bind(origins[None if declared else saver], entries)
    return found


def entries_of_savers(
    graph: GraphRows, nodes: range, declared: str | None
) -> dict[StateKey, tuple[str, tuple[Entry, ...]]]:
    """Maps each variable or table to its first saver and the entries that all savers put into it."""
    if nodes.start and not declared:  # Older nodes restore no newer variable.
        ops = state_queries.ops_from(graph, nodes.start)
        if ops.isdisjoint(["RestoreV2", *CALL_OPS, *graph._function_names()]):
            return {}
    groups = (op for op in graph._operations_of_type("NoOp") if op._id - 1 in nodes)
    savers = (
        [declared] if declared else [op.name for op in groups if op.name.rpartition("/")[2] == "restore_all"]
    )
    if not savers and not (graph._operations_of_type("RestoreV2") or functions_mention(graph, ["RestoreV2"])):
        return {}
    module = graph._module
    if graph._function_names():
        restoring = GraphRows()
        restoring._copy_rows(graph)
        module = restoring._module
        if savers:
            state_queries.keep_upstream(module, savers)
        inline_calls(module)

    @cache
    def texts_of(node: str) -> list[str]:
        return _texts(node, state_queries.constant_of(module, node))

    return restored_entries(module, savers, texts_of, Entry)


def _texts(node: str, tensor: bytes | None) -> list[str]:
    """Reads the strings of a constant. Importing numpy for that would take longer than all the rest."""
    if tensor is None:
        return []
    proto = TensorProto.FromString(tensor)
    if proto.dtype != string.as_datatype_enum:  # an import trusts a constant's dtype attr
        raise ValueError(f"the restore op reads names from {node!r}, which holds no text")
    count = math.prod(max(dim.size, 0) for dim in proto.tensor_shape.dim)
    if count > MAX_OUTPUTS:
        raise ValueError(f"{node!r} claims more names than a restore op can have outputs")
    if proto.tensor_content:
        from graphcore.tensors import make_ndarray

        proto.string_val[:] = make_ndarray(proto).ravel().tolist()
    texts = [text.decode(errors="surrogateescape") for text in proto.string_val] or [""]
    return (texts + texts[-1:] * (count - len(texts)))[:count]


def _part_entries(variables: list[Operation]) -> dict[str, tuple[Entry]]:
    """TensorFlow names the parts of a variable `whole/part_0` and so on, and lays them along one axis."""
    wholes: dict[str, dict[int, Operation]] = {}
    for op in variables:
        if match := _PART.fullmatch(op.name):
            wholes.setdefault(match[1], {})[int(match[2])] = op
    entries = {}
    for whole, parts in wholes.items():
        offsets: tuple[int, ...] | None = None
        for index in range(len(parts)):
            if index not in parts:
                break
            shape = TensorShape(parts[index].get_attr("shape"))
            offsets = offsets or (0,) * (shape.rank or 0)
            if not shape.is_fully_defined() or shape.rank != len(offsets):
                break
            entries[parts[index].name] = (Entry(whole, offsets=offsets),)
            offsets = tuple(start + (size or 0) for start, size in zip(offsets, shape.as_list(), strict=True))
    return entries


def find_table_initialisers(
    graph: GraphRows, batch: NodeBatch, holders: list[Holder], assets: set[str]
) -> list[str]:
    """Finds the batch's own that need nothing fed but assets. A NoOp that groups some stands for them."""
    if batch.may_fill_older_table(graph):
        holders = state_queries.state_holders(graph)
    own = (node for node, _, op, _ in holders if node >= 0 and op in ("HashTable", "HashTableV2"))
    users = (user for table in map(graph._operation_at, own) for user in table.outputs[0].consumers())
    fillers = [user.name for user in users if user._id - 1 in batch.nodes and _fills_a_table(graph, user)]
    if not fillers:
        return []
    unfed = unfed_placeholders_of_each(graph, [[name] for name in fillers], assets)
    found = {name: None for name, needed in zip(fillers, unfed, strict=True) if not needed}
    for group in graph._operations_of_type("NoOp"):
        members = {op.name for op in group.control_inputs}
        if members and members <= found.keys():
            for name in members:
                del found[name]
            found[group.name] = None
    return list(found)


def _fills_a_table(graph: GraphRows, op: Operation) -> bool:
    if op.type != "StatefulPartitionedCall":
        return op.type in TABLE_INITIALISER_OPS
    definition = graph._function_definition(op.get_attr("f").name) or b""
    return any(name.encode() in definition for name in TABLE_INITIALISER_OPS)

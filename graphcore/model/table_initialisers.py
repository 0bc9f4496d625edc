"""Finds the nodes that fill the tables of a graph whose file names no init op."""

from graphcore._core.ops.traits import TABLE_INITIALISER_OPS
from graphcore._core.passes import state_queries
from graphcore._core.views.elements import Operation
from graphcore.graph import Graph


def find_table_initialisers(graph: Graph, holders: list[int], assets: set[str]) -> list[str]:
    """Those that can run with nothing fed but the assets. A NoOp that groups some stands for them."""
    tables = [op for op in map(graph._operation_at, holders) if op.type in ("HashTable", "HashTableV2")]
    found = {
        user.name: None
        for table in tables
        for user in table.outputs[0].consumers()
        if _fills_a_table(graph, user) and not state_queries.unfed_placeholders(graph, [user.name], assets)
    }
    for group in graph._operations_of_type("NoOp") if found else ():
        members = {op.name for op in group.control_inputs}
        if members and members <= found.keys():
            found = {name: None for name in found if name not in members} | {group.name: None}
    return list(found)


def _fills_a_table(graph: Graph, op: Operation) -> bool:
    if op.type != "StatefulPartitionedCall":
        return op.type in TABLE_INITIALISER_OPS
    definition = graph._function_definition(op.get_attr("f").name) or b""
    return any(name.encode() in definition for name in TABLE_INITIALISER_OPS)

"""Joins a model's second graph, which fills its tables, to the first."""

from typing import Any, TypeAlias

from graphcore._core.tfjs.nodes import by_name, rewire
from graphcore.names import node_of, numbered

Json: TypeAlias = dict[str, Any]
_TABLE_OPS = ("HashTable", "HashTableV2")


def functions_of(graph: Json) -> list[Json]:
    found: list[Json] = (graph.get("library") or {}).get("function") or []
    return found


def add_initializer(graph: Json, initializer: Json, inputs: Json, handles: Json) -> str:
    """Returns the name of the new init op.

    A table that both graphs have under one name is one table. In models from TensorFlow 2, a placeholder
    among the signature's `inputs` stands for that one of the initialiser's `handles` which has its id.
    """
    nodes, added = by_name(graph["node"]), by_name(initializer["node"])
    scopes = {name.partition("/")[0] for name in nodes}
    scope = next(name for name in numbered("initializer") if name not in scopes)
    shared = {
        name
        for name, node in added.items()
        if node["op"] in _TABLE_OPS and nodes.get(name, {}).get("op") == node["op"]
    }

    def renamed(name: str) -> str:
        caret = "^" * name.startswith("^")
        return name if node_of(name) in shared else f"{caret}{scope}/{name.removeprefix('^')}"

    tables = {info["resourceId"]: info["name"] for info in handles.values() if "resourceId" in info}
    sources: dict[str, str] = {}
    for key in [key for key, info in inputs.items() if "resourceId" in info]:
        info = inputs.pop(key)
        if info["resourceId"] not in tables or node_of(info["name"]) not in nodes:
            raise ValueError(f"its initialiser does not make the table that the input {key!r} stands for")
        handle = renamed(_source_of(tables[info["resourceId"]], added, sources))
        nodes[node_of(info["name"])].update(
            op="Identity", input=[handle], attr={"T": {"type": "DT_RESOURCE"}}
        )

    read = {node_of(name) for node in added.values() for name in node.get("input") or ()}
    ends = [renamed(f"^{name}") for name in added if name not in read]
    own = [node for name, node in added.items() if name not in shared]
    rewire(own, renamed)
    graph["node"] += [node | {"name": renamed(node["name"])} for node in own]
    graph["node"].append({"name": scope, "op": "NoOp", "input": ends})
    functions = {one["signature"]["name"]: one for one in functions_of(initializer) + functions_of(graph)}
    if functions:
        graph["library"] = (graph.get("library") or {}) | {"function": list(functions.values())}
    return scope


def _source_of(tensor: str, nodes: dict[str, Json], known: dict[str, str]) -> str:
    """Looks past the Identity nodes that wait for the table to be filled, which must happen only once."""
    passed = set()
    while tensor not in known and tensor not in passed:
        if nodes.get(node_of(tensor), {}).get("op") != "Identity":
            break
        passed.add(tensor)
        tensor = nodes[node_of(tensor)]["input"][0]
    source = known.get(tensor, tensor)
    known.update(dict.fromkeys(passed, source))
    return source

"""Gives one model's lookup tables the names of another's, where only counters tell them apart."""

import re
from collections.abc import Iterable

from graphcore.messages import FunctionDef, NodeDef

_UUID = rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_COUNTED_TABLE = re.compile(rb"(?:table_)?\d+|hash_table_" + _UUID)
_INITIALISER_SCOPE = re.compile(r"^\^?(key_value_init\d+)(?=[/_])")


def align_shared_names(same_named: Iterable[tuple[NodeDef, NodeDef]], new_nodes: Iterable[NodeDef]) -> None:
    """Renames the tables of the new nodes, unless that would make two resources one."""
    names = {}
    for pair in same_named:
        if all("HashTable" in node.op and "shared_name" in node.attr for node in pair):
            old, new = (node.attr["shared_name"].s for node in pair)
            if _COUNTED_TABLE.fullmatch(old) and _COUNTED_TABLE.fullmatch(new):
                names[new] = old
    values = [node.attr["shared_name"] for node in new_nodes if "shared_name" in node.attr]
    in_use = {value.s for value in values}
    if len({names.get(name, name) for name in in_use}) == len(in_use):
        for value in values:
            if value.s in names:
                value.s = names[value.s]


def align_initialiser_scope(old: FunctionDef, new: FunctionDef) -> None:
    """The function that fills a table has a counter in the names of its nodes and arguments."""
    wanted = _scopes_in(old)
    if len(wanted) != 1 or len(_scopes_in(new)) != 1:
        return
    (scope,) = wanted

    def renamed(name: str) -> str:
        return _INITIALISER_SCOPE.sub(lambda found: found[0].replace(found[1], scope), name)

    for named in (*new.node_def, *new.signature.input_arg):
        named.name = renamed(named.name)
    for node in new.node_def:
        node.input[:] = map(renamed, node.input)
    new.signature.control_output[:] = map(renamed, new.signature.control_output)
    for key in list(new.ret):
        new.ret[key] = renamed(new.ret[key])
    controls = {renamed(key): renamed(node) for key, node in new.control_ret.items()}
    new.control_ret.clear()
    new.control_ret.update(controls)


def _scopes_in(function: FunctionDef) -> set[str]:
    names = [each.name for each in (*function.node_def, *function.signature.input_arg)]
    names += [*function.ret.values(), *function.control_ret, *function.control_ret.values()]
    names += [name for node in function.node_def for name in node.input]
    return {found[1] for found in map(_INITIALISER_SCOPE.match, names) if found}

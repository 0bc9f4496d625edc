"""Gives one model's functions and tables the names of another's, where only counters tell them apart.

TensorFlow numbers each function that a process traces, so two exports of one model rarely agree. The renaming
is one to one and reaches every use, so a poor pairing can show too many differences, but never hides one.
Importing this imports protobuf.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from graphcore.messages import AttrValue, FunctionDef, GraphDef, NodeDef
from graphcore.model.function_names import functions_in, rename_functions
from graphcore.names import node_of, with_port

_COUNTER = re.compile(r"_\d+")
SAVE_FUNCTION = "__inference__traced_save"
# Attrs whose value TensorFlow makes from a counter, and the form that it then has.
_COUNTED_ATTRS = {
    "_gradient_op_type": re.compile(rb"(PartitionedCall|PartitionedCallUnused|CustomGradient)-\d+"),
    "_user_specified_name": re.compile(rb"()\d+"),
}
_UUID = rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_COUNTED_TABLE = re.compile(rb"(?:table_)?\d+|hash_table_" + _UUID)
_INITIALISER_SCOPE = re.compile(r"^\^?(key_value_init\d+)(?=[/_])")


def align_counters(old: GraphDef, new: GraphDef) -> int:
    """Edits `new` to use the counters of `old`. Returns how many functions it renamed."""
    before, after = ({each.signature.name: each for each in side.library.function} for side in (old, new))
    old_names = _Pairing(before, after).of_graphs(old, new)
    # A function without a partner must give up a name that another one now takes.
    renamed = {name: f"{name} (new)" for name in old_names.values()} | old_names
    _copy_object_graph(old, new)
    ops_in_bodies = {node.op for function in after.values() for node in function.node_def}
    for name, old_name in old_names.items():
        _align_function(before[old_name], after[name])
        if name not in ops_in_bodies:  # the readers of such a node pick its results by name
            _align_results(before[old_name], after[name])
    bodies = [(old.node, new.node), *((before[a].node_def, after[b].node_def) for b, a in old_names.items())]
    new_nodes = chain(new.node, *(function.node_def for function in new.library.function))
    pairs = [pair for nodes in bodies for pair in _same_named(*nodes)]
    gradient_types = _gradient_types(pairs)
    for old_node, new_node in pairs:
        _copy_counted_attrs(old_node.attr, new_node.attr)
    _align_shared_names(pairs, new_nodes)
    rename_functions(new, renamed)
    _align_registered_gradients(old, new, gradient_types)
    return sum(name != old_name for name, old_name in old_names.items())


def _stem(name: str) -> str:
    return _COUNTER.sub("", name)


def _without_last_counter(name: str) -> str:
    return name.rstrip("0123456789")


def _counters(name: str) -> list[tuple[int, str]]:
    """Returns a key that sorts names by the values of their counters, the last one first."""
    return [(len(digits), digits) for digits in reversed(_COUNTER.findall(name))]


class _Pairing:
    """Pairs functions by the nodes that call them, and the rest by their names and the order of tracing."""

    def __init__(self, old: Mapping[str, FunctionDef], new: Mapping[str, FunctionDef]) -> None:
        self._old_left, self._new_left = dict(old), dict(new)
        self._old_names: dict[str, str] = {}

    def of_graphs(self, old: GraphDef, new: GraphDef) -> dict[str, str]:
        """Maps the name of each new function that has a partner to the partner's name."""
        self._pair(_callees(old.node, new.node))
        for key in (_without_last_counter, _stem):
            groups: dict[str, tuple[list[str], list[str]]] = {}
            for side, names in enumerate((self._old_left, self._new_left)):
                # A caller is numbered after its callees, and pairs them best, so it goes first.
                for name in sorted(names, key=_counters, reverse=True):
                    groups.setdefault(key(name), ([], []))[side].append(name)
            for olds, news in groups.values():
                if len(olds) != len(news):
                    self._pair((name, name) for name in olds)
                left = filter(self._old_left.__contains__, olds), filter(self._new_left.__contains__, news)
                for pair in zip(*left, strict=False):
                    self._pair([pair])
        return self._old_names

    def _pair(self, candidates: Iterable[tuple[str, str]]) -> None:
        pending = list(candidates)
        for old, new in pending:  # the list grows on the way
            if old in self._old_left and new in self._new_left and _stem(old) == _stem(new):
                self._old_names[new] = old
                pending += _callees(self._old_left.pop(old).node_def, self._new_left.pop(new).node_def)


def _same_named(old: Iterable[NodeDef], new: Iterable[NodeDef]) -> Iterator[tuple[NodeDef, NodeDef]]:
    by_name = {node.name: node for node in old}
    return ((by_name[node.name], node) for node in new if node.name in by_name)


def _callees(old: Iterable[NodeDef], new: Iterable[NodeDef]) -> Iterator[tuple[str, str]]:
    """Yields the names in the same place of two nodes of one name, if they could be those of functions."""
    for a, b in _same_named(old, new):
        yield a.op, b.op
        for key in sorted(a.attr):
            if key in b.attr:
                functions = functions_in(a.attr[key]), functions_in(b.attr[key])
                yield from ((x.name, y.name) for x, y in zip(*functions, strict=False))


def _align_function(old: FunctionDef, new: FunctionDef) -> None:
    _align_initialiser_scope(old, new)
    for index in new.arg_attr:
        if index in old.arg_attr:
            _copy_counted_attrs(old.arg_attr[index].attr, new.arg_attr[index].attr)
    _align_arguments(old, new)


def _align_arguments(old: FunctionDef, new: FunctionDef) -> None:
    """Callers pass arguments by position, so their names matter only within the body."""
    sources = [*new.ret.values(), *(name for node in new.node_def for name in node.input)]
    in_use = {node_of(name) for name in sources} | {node.name for node in new.node_def}
    names = _rename_by_position(old.signature.input_arg, new.signature.input_arg, in_use)

    def renamed(source: str) -> str:
        name = node_of(source)
        return source.replace(name, names[name], 1) if name in names else source

    for key in list(new.ret):
        new.ret[key] = renamed(new.ret[key])
    groups = {f"loc:@{name}".encode(): f"loc:@{old_name}".encode() for name, old_name in names.items()}
    for node in new.node_def if names else ():
        node.input[:] = [renamed(source) for source in node.input]
        if "_class" in node.attr:
            colocation = node.attr["_class"].list.s
            colocation[:] = [groups.get(group, group) for group in colocation]


def _align_results(old: FunctionDef, new: FunctionDef) -> None:
    names = _rename_by_position(old.signature.output_arg, new.signature.output_arg, set(new.ret))
    returns = {names.get(key, key): source for key, source in new.ret.items()}
    new.ret.clear()
    new.ret.update(returns)


def _rename_by_position(old: Sequence[Any], new: Sequence[Any], in_use: set[str]) -> dict[str, str]:
    """Renames the arguments that differ only in counters, unless two things would then share a name."""
    pairs = zip(old, new, strict=False)
    names = {b.name: a.name for a, b in pairs if a.name != b.name and _stem(a.name) == _stem(b.name)}
    taken = in_use | {arg.name for arg in new}
    if len({names.get(name, name) for name in taken}) < len(taken):
        return {}
    for arg in new:
        arg.name = names.get(arg.name, arg.name)
    return names


def _copy_object_graph(old: GraphDef, new: GraphDef) -> None:
    """The saver's last input lists the model's Python objects, which Keras numbers anew in each export."""
    savers = [
        node for node in new.node if "f" in node.attr and _stem(node.attr["f"].func.name) == SAVE_FUNCTION
    ]
    if len(savers) != 1 or not savers[0].input:
        return
    name = savers[0].input[-1]
    if sum(source in (name, with_port(name)) for node in new.node for source in node.input) > 1:
        return
    for a, b in _same_named((node for node in old.node if node.name == name), new.node):
        if all("value" in node.attr and len(node.attr["value"].tensor.string_val) == 1 for node in (a, b)):
            b.attr["value"].tensor.string_val[:] = a.attr["value"].tensor.string_val


def _copy_counted_attrs(old: Mapping[str, AttrValue], new: Mapping[str, AttrValue]) -> None:
    for key, form in _COUNTED_ATTRS.items():
        if key in old and key in new:
            a, b = form.fullmatch(old[key].s), form.fullmatch(new[key].s)
            if a and b and a[1] == b[1]:
                new[key].s = old[key].s


def _gradient_types(same_named: Iterable[tuple[NodeDef, NodeDef]]) -> dict[str, str]:
    """Maps each `_gradient_op_type` of the new nodes to that of an old one."""
    key = "_gradient_op_type"
    values = ((b.attr[key].s, a.attr[key].s) for a, b in same_named if key in a.attr and key in b.attr)
    return {new.decode(errors="replace"): old.decode(errors="replace") for new, old in values}


def _align_registered_gradients(old: GraphDef, new: GraphDef, types: Mapping[str, str]) -> None:
    """A gradient follows the nodes that use it. An unused one goes by its function."""
    by_function = {each.gradient_func: each.registered_op_type for each in old.library.registered_gradients}
    names = {}
    for each in new.library.registered_gradients:
        own = each.registered_op_type
        other = types.get(own) or by_function.get(each.gradient_func, own)
        names[own] = other if _without_last_counter(own) == _without_last_counter(other) else own
    if len(set(names.values())) == len(names):
        for each in new.library.registered_gradients:
            each.registered_op_type = names[each.registered_op_type]


def _align_shared_names(same_named: Iterable[tuple[NodeDef, NodeDef]], new_nodes: Iterable[NodeDef]) -> None:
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


def _align_initialiser_scope(old: FunctionDef, new: FunctionDef) -> None:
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

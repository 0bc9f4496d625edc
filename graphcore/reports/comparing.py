"""How two models differ."""

import filecmp
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

from graphcore._core.analysis.comparison import Comparison, Side
from graphcore._core.base.limits import LARGEST_MESSAGE
from graphcore._core.ops.traits import VARIABLE_OPS
from graphcore._core.views.graph import MARK_ATTR
from graphcore._core.wire.validation import DamagedMessage
from graphcore.errors import OpError, UnimplementedError
from graphcore.files.companions import ASSET_FOLDERS, files_within
from graphcore.files.locating import OBJECTS_ENTRY
from graphcore.files.reading import message_in, read_signatures
from graphcore.files.sniffing import CHECKPOINT
from graphcore.files.sources import Source, explain_damage
from graphcore.graph import Graph
from graphcore.messages import AttrValue, FunctionDef, FunctionDefLibrary, GraphDef, VersionDef
from graphcore.model.record import model_of
from graphcore.progress import tracked
from graphcore.reports.counters import SAVE_FUNCTION, align_counters
from graphcore.reports.opening import Model, Tags, as_graph, as_source_or_weights
from graphcore.wording import counted, some

Parts: TypeAlias = dict[tuple[str, str | None], str]  # text by part and key


class Change(NamedTuple):
    """How one part of a node, or of another thing that both models have, differs."""

    part: str  # such as "op", "inputs", "device" or "attr"
    key: str | None  # the name of the attr, or of the signature's input or output
    before: str | None  # None where it is absent
    after: str | None
    detail: str | None = None  # how two tensors differ


class Difference(NamedTuple):
    """A thing that one model adds, removes or changes."""

    kind: str  # such as "node", "function", "gradient", "signature", "variable", "asset" or "meta graph"
    name: str
    op: str | None
    function: str | None  # that the node is in
    changes: list[Change]


class Diff(NamedTuple):
    """What `diff` found. It is true if there is any difference."""

    added: list[Difference]
    removed: list[Difference]
    changed: list[Difference]
    notes: list[str]  # on what was not compared, or does not count

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)


def diff(a: Model, b: Model, tags: Tags = None, ignore_attrs: Iterable[str] = ()) -> Diff:
    """Finds what `b` adds to `a`, removes and changes. Each is a Graph or a file, valid or not.

    These do not count: the file's format, the order of nodes and of control inputs, how a tensor is encoded,
    whether a default attr is spelled out, debug info, and the counters in the names of functions and their
    arguments.
    """
    sources = as_source_or_weights(a, tags), as_source_or_weights(b, tags)
    has_own_values = any([_has_own_values(a, sources[0]), _has_own_values(b, sources[1])])
    if any(source.kind == CHECKPOINT for source in sources):
        if has_own_values:
            raise ValueError("No one checkpoint holds the graph's values. Export it, and compare that.")
        return _compare_weights_alone(*sources)
    comparison = Comparison([MARK_ATTR, *([ignore_attrs] if isinstance(ignore_attrs, str) else ignore_attrs)])
    old, new = (_read(comparison, source) for source in sources)
    found = _compare_graphs(comparison, old, new)
    fits_messages = all(len(source.graph_def) <= LARGEST_MESSAGE for source in sources)
    if found and fits_messages and _may_have_other_counters(old, new):
        found = _compare_past_counters(comparison, old, *sources)
    _compare_companions(found, *sources)
    if has_own_values:
        _compare_variables(found, a, b, tags)
    elif _both_have(found, "variables", *sources) and sources[0].checkpoint != sources[1].checkpoint:
        _compare_checkpoints(found, *sources)
    _compare_tags(found, *sources, tags is not None)
    _compare_meta_graphs(found, *sources, a, b)
    before, after = (VersionDef.FromString(side.versions).producer for side in (old, new))
    if before != after:
        found.notes.append(f"The producer versions are {before} and {after}.")
    return found


def _compare_weights_alone(a: Source, b: Source) -> Diff:
    if not a.checkpoint or not b.checkpoint:
        alone, other = (a, b) if a.checkpoint else (b, a)
        raise ValueError(
            f"{alone.label} is a checkpoint of weights alone, and {other.label} has no checkpoint."
        )
    notes = [
        f"Only {one.label} has a graph, so that was not compared." for one in (a, b) if one.kind != CHECKPOINT
    ]
    found = Diff([], [], [], notes)
    _compare_checkpoints(found, a, b)
    return found


def _compare_graphs(comparison: Comparison, old: Side, new: Side) -> Diff:
    found = Diff([], [], [], [])
    _compare_nodes(found, comparison, old, new, None)
    if old.library != new.library:
        _compare_libraries(found, comparison, old, new)
    return found


def _may_have_other_counters(old: Side, new: Side) -> bool:
    if not old.library or not new.library:
        return False
    return old.library != new.library or SAVE_FUNCTION.encode() in bytes(old.library)


def _compare_past_counters(comparison: Comparison, old: Side, a: Source, b: Source) -> Diff:
    aligned = message_in(b, GraphDef)
    renamed = align_counters(message_in(a, GraphDef), aligned)
    found = _compare_graphs(comparison, old, comparison.read_graph(aligned.SerializeToString()))
    if renamed:
        found.notes.append(
            f"Other counters in the names of {counted(renamed, 'function')} do not count. "
            f"The names shown are those in {a.label}."
        )
    return found


def _read(comparison: Comparison, source: Source) -> Side:
    try:
        return comparison.read_graph(source.graph_def)
    except DamagedMessage as error:
        raise explain_damage(source, error) from None


def _compare_nodes(found: Diff, comparison: Comparison, old: Side, new: Side, function: str | None) -> None:
    removed, added, suspects = comparison.compare(old, new)
    found.removed.extend(Difference("node", name, op, function, []) for name, op in removed)
    found.added.extend(Difference("node", name, op, function, []) for name, op in added)
    for name, op, rows in suspects:
        if changes := [change for row in rows for change in _changes_in_part(*row)]:
            changes.sort(key=lambda change: change.key or "")
            found.changed.append(Difference("node", name, op, function, changes))


def _changes_in_part(part: str, key: str | None, before: Any, after: Any) -> list[Change]:
    if part == "attr":
        return _attr_change(key, *(None if v is None else AttrValue.FromString(v) for v in (before, after)))
    shown = (", ".join(value) if isinstance(value, list) else value for value in (before, after))
    return [Change(part, None, next(shown) or None, next(shown) or None)]


def _attr_change(key: str | None, before: AttrValue | None, after: AttrValue | None) -> list[Change]:
    from graphcore.reports.values import contrast_attrs  # numpy is slow to import

    contrast = contrast_attrs(before, after)
    return [Change("attr", key, *contrast)] if contrast else []


def _compare_named(
    found: Diff,
    kind: str,
    old: Collection[str],
    new: Collection[str],
    changes_between: Callable[[str], Iterable[Change]],
) -> None:
    found.removed.extend(Difference(kind, name, None, None, []) for name in sorted(set(old) - set(new)))
    found.added.extend(Difference(kind, name, None, None, []) for name in sorted(set(new) - set(old)))
    for name in tracked(sorted(set(old) & set(new)), f"Comparing each {kind}"):
        if changes := list(changes_between(name)):
            found.changed.append(Difference(kind, name, None, None, changes))


def _compare_parts(found: Diff, kind: str, old: dict[str, Parts], new: dict[str, Parts]) -> None:
    _compare_named(found, kind, old, new, lambda name: _text_changes(old[name], new[name]))


def _text_changes(old: Parts, new: Parts) -> list[Change]:
    return [Change(*key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]


def _compare_libraries(found: Diff, comparison: Comparison, old: Side, new: Side) -> None:
    before, after = old.functions(), new.functions()

    def changes_between(name: str) -> Iterator[Change]:
        if before[name][0] != after[name][0]:
            _compare_nodes(found, comparison, before[name][1], after[name][1], name)
            a, b = FunctionDef.FromString(before[name][0]), FunctionDef.FromString(after[name][0])
            yield from _text_changes(_function_parts(a), _function_parts(b))
            attrs = _function_attrs(a), _function_attrs(b)
            for key in sorted(attrs[0] | attrs[1]):
                if attrs[0].get(key) != attrs[1].get(key) and not comparison.ignores(key.rpartition("/")[2]):
                    yield from _attr_change(key, attrs[0].get(key), attrs[1].get(key))

    _compare_named(found, "function", before, after, changes_between)
    _compare_parts(found, "gradient", _gradient_parts(old), _gradient_parts(new))


def _gradient_parts(side: Side) -> dict[str, Parts]:
    """A gradient belongs to a function, or to the nodes with a `_gradient_op_type`."""
    library = FunctionDefLibrary.FromString(side.library)
    pairs = [(entry.function_name, entry.gradient_func) for entry in library.gradient]
    pairs += [(entry.registered_op_type, entry.gradient_func) for entry in library.registered_gradients]
    return {name: {("function", None): gradient} for name, gradient in pairs}


def _function_parts(function: FunctionDef) -> Parts:
    from graphcore.reports.values import one_line

    signature = function.signature
    parts: Parts = {
        ("stateful", None): str(signature.is_stateful),
        ("distributed communication", None): str(signature.is_distributed_communication),
    }
    if signature.control_output:
        parts["control outputs", None] = ", ".join(sorted(set(signature.control_output)))
    first_with_id: dict[int, int] = {}
    for index, resource in sorted(function.resource_arg_unique_id.items()):
        parts["resource", str(index)] = f"that of argument {first_with_id.setdefault(resource, index)}"
    for part, args in (("argument", signature.input_arg), ("result", signature.output_arg)):
        for index, arg in enumerate(args):
            arg.ClearField("experimental_full_type")
            parts[part, str(index)] = one_line(arg)
    parts |= {("declared attr", attr.name): one_line(attr) for attr in signature.attr}
    for part, returns in (("return", function.ret), ("control return", function.control_ret)):
        parts |= {(part, key): returns[key] for key in sorted(returns)}
    return parts


def _function_attrs(function: FunctionDef) -> dict[str, AttrValue]:
    """Returns the attrs of a function and its arguments. Those of an argument are keyed "index/name"."""
    of_arguments = {
        f"{index}/{key}": value for index, arg in function.arg_attr.items() for key, value in arg.attr.items()
    }
    return dict(function.attr) | of_arguments


def _compare_companions(found: Diff, a: Source, b: Source) -> None:
    """Compares signatures and assets, where both files can hold them."""
    if _both_have(found, "signatures", a, b) and a.signatures != b.signatures:
        _compare_parts(found, "signature", _signature_parts(a), _signature_parts(b))
    if a.folder and b.folder and a.folder != b.folder:
        _compare_assets(found, files_within(a, ASSET_FOLDERS), files_within(b, ASSET_FOLDERS))


def _both_have(found: Diff, what: Literal["signatures", "variables"], a: Source, b: Source) -> bool:
    """Adds a note if only one model has them."""
    owners = [one for one in (a, b) if (one.signatures if what == "signatures" else one.checkpoint)]
    if len(owners) == 1:
        found.notes.append(f"Only {owners[0].label} has {what}, so those were not compared.")
    return len(owners) == 2


def _compare_tags(found: Diff, a: Source, b: Source, was_chosen: bool) -> None:
    """One meta graph of each model is compared. It makes a difference which others there are."""
    old, new = ({_tags_text(tags) for tags in source.all_tags} for source in (a, b))
    skipped = (old - {_tags_text(a.tags)}) | (new - {_tags_text(b.tags)})
    if old and new and not was_chosen:
        _compare_named(found, "meta graph", old, new, lambda name: [])
        skipped &= old & new
    if skipped:
        found.notes.append(f"These meta graphs were not compared: {some(sorted(skipped))}. Tags choose one.")


def _tags_text(tags: frozenset[str]) -> str:
    return f"[{', '.join(sorted(tags))}]"


def _compare_meta_graphs(found: Diff, a: Source, b: Source, *models: Model) -> None:
    """Compares what a loader runs and feeds before the first call."""
    if not a.meta_graph_rest or not b.meta_graph_rest or a.meta_graph_rest == b.meta_graph_rest:
        return
    from graphcore.reports.meta_graph_parts import MetaGraphParts

    old, new = MetaGraphParts(a), MetaGraphParts(b)
    for model, parts in zip(models, (old, new), strict=True):
        if isinstance(model, Graph) and parts.restore_op and parts.restore_op not in model:
            return  # An edit has taken its saver, so the file's meta graph no longer describes it.
    changes = [Change("init op", None, old.init_op, new.init_op)]
    changes.append(Change("restore op", None, old.restore_op, new.restore_op))
    changes.append(Change("checkpoint path", None, old.restore_path, new.restore_path))
    for tensor in sorted(old.asset_files | new.asset_files):
        changes.append(Change("asset for", tensor, old.asset_files.get(tensor), new.asset_files.get(tensor)))
    if changes := [change for change in changes if change.before != change.after]:
        found.changed.append(Difference("meta graph", _tags_text(a.tags), None, None, changes))
    if old.captures is not None and new.captures is not None:
        _compare_parts(found, "saved function", _capture_parts(old.captures), _capture_parts(new.captures))
    keys = old.other_collections.keys() | new.other_collections
    if unequal := sorted(
        key for key in keys if old.other_collections.get(key) != new.other_collections.get(key)
    ):
        found.notes.append(f"These collections differ, which does not count: {some(map(repr, unequal))}.")


def _capture_parts(captures: dict[str, list[str]]) -> dict[str, Parts]:
    return {
        name: {("variables of trace", str(index)): variables for index, variables in enumerate(traces)}
        for name, traces in captures.items()
    }


def _compare_assets(found: Diff, old: dict[str, str], new: dict[str, str]) -> None:
    change = Change("content", None, None, None, "the files differ")
    changed = {name: [change] for name in old.keys() & new if not filecmp.cmp(old[name], new[name], False)}
    _compare_named(found, "asset", old, new, lambda name: changed.get(name, []))


def _signature_parts(source: Source) -> dict[str, Parts]:
    from graphcore.model.batches import INIT_SIGNATURE
    from graphcore.reports.values import describe_tensor_info, one_line

    found: dict[str, Parts] = {}
    for name, signature in read_signatures(source).items():
        if name == INIT_SIGNATURE:  # It is compared as the init op.
            continue
        parts = found[name] = {("method", None): signature.method_name}
        for part, infos in (("input", signature.inputs), ("output", signature.outputs)):
            parts |= {(part, key): describe_tensor_info(infos[key]) for key in sorted(infos)}
        parts |= {("default", key): one_line(signature.defaults[key]) for key in sorted(signature.defaults)}
    return found


def _has_own_values(model: Model, source: Source) -> bool:
    """Tells whether `set_value` or a merge has given a Graph values that its first checkpoint lacks.

    A checkpoint that has changed since the graph was loaded is an error.
    """
    if not isinstance(model, Graph):
        return False
    bindings = model_of(model).bindings
    variables = [binding for (op, *_), binding in bindings.items() if op in VARIABLE_OPS]
    checkpoints = {stored for each in variables if each.value is None and (stored := each.origin.checkpoint)}
    for checkpoint in checkpoints:
        checkpoint.open()
    is_merged = any(checkpoint.prefix != source.checkpoint for checkpoint in checkpoints)
    return is_merged or any(each.value is not None for each in variables)


def _compare_variables(found: Diff, a: Model, b: Model, tags: Tags) -> None:
    """Pairs variables by their nodes. One that only one graph has is listed as a node already."""
    from graphcore.reports.values import contrast_arrays

    try:
        old, new = as_graph(a, tags).variables, as_graph(b, tags).variables
    except OpError as error:
        found.notes.append(f"The variables were not compared, since a model does not load. {error.message}")
        return
    unpaired: list[str] = []

    def changes_between(name: str) -> list[Change]:
        before, after = old[name].value, new[name].value
        if before is None or after is None:
            unpaired.extend([] if before is after else [repr(name)])
            return []
        contrast = contrast_arrays(before, after, old[name].dtype.name, new[name].dtype.name)
        return [Change("value", None, *contrast)] if contrast else []

    shared = set(old) & set(new)
    _compare_named(found, "variable", shared, shared, changes_between)
    if unpaired:
        found.notes.append(f"Only one model has values for {some(unpaired)}, so those were not compared.")


def _compare_checkpoints(found: Diff, a: Source, b: Source) -> None:
    from graphcore.files.checkpoints import read_checkpoint
    from graphcore.reports.values import contrast_arrays

    assert a.checkpoint and b.checkpoint
    old, new = read_checkpoint(a.checkpoint), read_checkpoint(b.checkpoint)

    def changes_between(name: str) -> list[Change]:
        try:
            contrast = contrast_arrays(old[name], new[name], old.dtype(name).name, new.dtype(name).name)
        except UnimplementedError:
            found.notes.append(f"The variable {name!r} has no numpy form, so it was not compared.")
            return []
        return [Change("value", None, *contrast)] if contrast else []

    _compare_named(
        found, "variable", old.keys() - [OBJECTS_ENTRY], new.keys() - [OBJECTS_ENTRY], changes_between
    )

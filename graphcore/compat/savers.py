"""`train.Saver`. It moves values between a session and a checkpoint, by what its restore op says."""

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from graphcore import errors
from graphcore._core.building.conversion import constant, graph_of
from graphcore._core.building.op_functions import op_function
from graphcore._core.ops import traits
from graphcore._core.passes.state_queries import state_holders
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat import checkpoint_state
from graphcore.compat.building.basics import group, identity, no_op, placeholder_with_default
from graphcore.compat.building.op_calls import call
from graphcore.compat.sessions import Session
from graphcore.compat.variables import Variable, global_variables
from graphcore.files.local_files import AnyPath, local_path
from graphcore.graph import Graph
from graphcore.messages import MetaGraphDef, SaverDef, SaveSliceInfoDef
from graphcore.model import variables as stored_variables
from graphcore.model.bindings import Entry, StateKey
from graphcore.model.restore_ops import entries_of_savers

_Saved = tuple[str, str, Tensor]  # It has an entry's name, its slice, and the variable's handle.


class Saver:
    """Adds the nodes that save and restore `var_list`, or every global variable, unless given `saver_def`.

    It writes one V2 checkpoint, whatever `sharded` and `write_version` say.
    """

    _checkpoints: tuple[tuple[str, float], ...] = ()  # Each has a prefix, and the time when it was written.
    _pads_step = _writes_relative_paths = False
    _kept_at = 0.0
    _to_build: tuple[Any, ...] | None = None  # These arguments wait for `build`.

    def __init__(
        self,
        var_list: Mapping[str, Any] | Iterable[Any] | None = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: SaverDef | None = None,
        *,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = 2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        self._pads_step, self._writes_relative_paths = pad_step_number, save_relative_paths
        self._kept_at = time.time()
        if defer_build and var_list:
            raise ValueError("defer_build waits for later variables, so it takes no var_list.")
        if saver_def is not None:
            self.saver_def = saver_def
            return
        self.saver_def = SaverDef(
            max_to_keep=max_to_keep or 0, keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours
        )
        self._to_build = var_list, allow_empty, name or "save", filename or "model", reshape
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Adds the nodes that `defer_build` has put off."""
        if self._to_build is None:
            return
        var_list, allows_empty, *options = self._to_build
        saved = sorted(_named(global_variables() if var_list is None else var_list), key=lambda one: one[0])
        if not saved and not allows_empty:
            raise ValueError("No variables to save.")
        self.saver_def.MergeFrom(_add_nodes(saved, *options))
        self._to_build = None

    @staticmethod
    def from_proto(saver_def: SaverDef, import_scope: str | None = None) -> "Saver":
        scoped = SaverDef.FromString(saver_def.SerializeToString())
        for field in ("filename_tensor_name", "save_tensor_name", "restore_op_name") if import_scope else ():
            setattr(scoped, field, f"{import_scope}/{getattr(scoped, field)}")
        return Saver(saver_def=scoped)

    def as_saver_def(self) -> SaverDef:
        return self.saver_def

    to_proto = as_saver_def

    @property
    def last_checkpoints(self) -> list[str]:
        return [prefix for prefix, _ in self._checkpoints]

    def set_last_checkpoints(self, last_checkpoints: Iterable[str]) -> None:
        """Their ages are unknown, so their files are never deleted."""
        self.set_last_checkpoints_with_time((prefix, math.inf) for prefix in last_checkpoints)

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Iterable[tuple[str, float]]) -> None:
        self._checkpoints = tuple(last_checkpoints_with_time)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[str]) -> None:
        """Takes over those that exist, with the times of their files."""
        files = ((one, next(filter(os.path.isfile, (f"{one}.index", one)), "")) for one in checkpoint_paths)
        self._checkpoints = tuple((prefix, os.path.getmtime(path)) for prefix, path in files if path)

    def restore(self, sess: Session, save_path: AnyPath | None) -> None:
        """Gives the session's variables their values. A failure changes none of them."""
        from graphcore.files.checkpoints import read_checkpoint
        from graphcore.model.stored_values import StoredValues

        holders = list(self._holders(sess))
        if not holders:
            return
        if save_path is None or not checkpoint_state.checkpoint_exists(save_path):
            raise ValueError(f"There is no checkpoint to restore at {save_path!r}.")
        checkpoint = read_checkpoint(save_path)
        restored: dict[StateKey, Any] = {}
        values = StoredValues(checkpoint)
        for key, op, entries in holders:
            try:
                if op.type in traits.VARIABLE_OPS:
                    variable = stored_variables.Variable(op)
                    restored[key] = values.find(entries, variable.dtype, variable.shape).read()
                else:
                    restored[key] = [checkpoint[entry.name] for entry in entries]
            except (KeyError, ValueError) as error:
                is_absent = any(entry.name not in checkpoint for entry in entries)
                kind = errors.NotFoundError if is_absent else errors.InvalidArgumentError
                reason = (
                    f"{checkpoint.prefix} has no entry {error}." if isinstance(error, KeyError) else error
                )
                raise kind(None, op, f"Cannot restore {op.name!r}: {reason}") from None
        sess._state |= restored

    def save(
        self,
        sess: Session,
        save_path: AnyPath,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str:
        """Writes the checkpoint, its meta graph and the folder's state file, and returns the prefix."""
        from graphcore.files.checkpoints.writing import atomic_checkpoint, write_files

        prefix = local_path(save_path)
        if global_step is not None:
            step = int(sess.run(global_step) if isinstance(global_step, Tensor | Variable) else global_step)
            prefix += f"-{step:08d}" if self._pads_step else f"-{step}"
        arrays = self._arrays(sess)
        with atomic_checkpoint(prefix, may_end_in_slash=True) as temporary, sess.graph.as_default():
            write_files(temporary, arrays.items(), ())
            if write_meta_graph:
                meta_graph = f"{temporary}.{meta_graph_suffix}"
                self.export_meta_graph(meta_graph, strip_default_attrs=strip_default_attrs)
        if write_state:
            self._record(prefix, latest_filename, meta_graph_suffix)
        return prefix

    def export_meta_graph(
        self, filename: AnyPath | None = None, collection_list: Iterable[str] | None = None, **options: Any
    ) -> MetaGraphDef:
        from graphcore.public_names import imported

        export = imported("graphcore.compat.meta_graphs").export_meta_graph  # That module makes savers.
        return export(filename, saver_def=self.saver_def, collection_list=collection_list, **options)

    def _holders(self, sess: Session) -> Iterator[tuple[StateKey, Operation, tuple[Entry, ...]]]:
        """Yields each variable and table that the restore op fills."""
        if not isinstance(sess, Session):
            raise TypeError(f"Expected a Session, not {type(sess).__name__}. graphcore has no eager mode.")
        if self._to_build is not None:
            raise RuntimeError("The saver was made with defer_build. Call its build method first.")
        sess._require_open()
        graph, name = sess.graph, self.saver_def.restore_op_name.partition(":")[0]
        if graph._find_operation(name) is None:
            raise ValueError(f"The saver's restore op {name!r} is not in the graph of the session.")
        restored = entries_of_savers(graph, range(graph._num_rows), name)
        for node, _, _, key in state_holders(graph):
            if node >= 0 and key in restored:
                yield key, graph._operation_at(node), restored.pop(key)[1]

    def _arrays(self, sess: Session) -> dict[str, Any]:
        """Maps the name of each entry to its value. The parts of a partitioned variable are joined."""
        import numpy as np

        from graphcore._core.checkpoints import regions
        from graphcore.compat.session_steps import Step, not_run

        arrays: dict[str, Any] = {}
        missing: dict[str, int] = {}  # These are the counts of elements that no part has given yet.
        for key, op, entries in self._holders(sess):
            if op.type not in traits.VARIABLE_OPS:
                if key not in sess._state:
                    raise not_run(f"It knows the contents of the table {op.name!r} only once restored.")
                arrays |= zip((entry.name for entry in entries), sess._state[key], strict=True)
                continue
            value = Step(sess._state, {}).read(op)
            for name, slices, *_ in entries:
                if not slices:
                    arrays[name] = value
                    continue
                shape = tuple(map(int, slices.split()[:-1]))
                if name not in arrays:
                    arrays[name] = np.empty(shape, value.dtype)
                region = regions.parse_region(slices, shape)
                arrays[name][regions.index_within(region, regions.whole(shape))] = value
                missing[name] = missing.get(name, arrays[name].size) - value.size
        for name in filter(missing.get, missing):
            raise ValueError(f"Cannot save {name!r}: the saver has only some of its parts.")
        return arrays

    def _record(self, prefix: str, latest_filename: str | None, meta_graph_suffix: str) -> None:
        kept = [*(one for one in self._checkpoints if one[0] != prefix), (prefix, time.time())]
        if 0 < self.saver_def.max_to_keep < len(kept):  # One goes at most, however many were taken over.
            oldest, written_at = kept.pop(0)
            due = self._kept_at + self.saver_def.keep_checkpoint_every_n_hours * 3600
            if written_at > due:
                self._kept_at = due
            else:
                checkpoint_state.remove_checkpoint(oldest, meta_graph_suffix=meta_graph_suffix)
        self._checkpoints = tuple(kept if self.saver_def.max_to_keep else kept[:-1])
        folder, paths = os.path.dirname(prefix), [one for one in self.last_checkpoints if one != prefix]
        paths.append(prefix)
        if self._writes_relative_paths:
            folder, paths = os.path.relpath(folder or os.curdir), [os.path.relpath(one) for one in paths]
        checkpoint_state.update_checkpoint_state(folder, paths[-1], paths, latest_filename)


def _named(var_list: Mapping[str, Any] | Iterable[Any]) -> Iterator[_Saved]:
    named = var_list.items() if isinstance(var_list, Mapping) else ((None, one) for one in var_list)
    seen: dict[tuple[str, str], Tensor] = {}
    for name, parts in named:
        for one in parts if isinstance(parts, list | tuple) else [parts]:
            handle = one.handle if isinstance(one, Variable) else one
            if not isinstance(handle, Tensor) or handle.op.type not in traits.VARIABLE_OPS:
                raise TypeError(f"A saver takes variables, and {one!r} is none.")
            part = SaveSliceInfoDef.FromString(getattr(one, "_slice", b""))
            spans = ":".join(map("{},{}".format, part.var_offset, part.var_shape))
            entry = name or part.full_name or handle.op.name, " ".join([*map(str, part.full_shape), spans])
            if entry not in seen:
                yield *entry, handle
            if seen.setdefault(entry, handle) is not handle:
                raise ValueError(f"Two variables would be saved as {entry[0]!r}.")


def _add_nodes(saved: list[_Saved], name: str, filename: str, reshapes: bool) -> SaverDef:
    graph: Graph = graph_of([handle for *_, handle in saved])
    with graph._transaction(), graph.as_default(), graph.control_dependencies(None), graph.name_scope(name):
        path = placeholder_with_default(placeholder_with_default(filename, (), "filename"), (), "Const")
        if saved:
            names, slices, handles = map(list, zip(*saved, strict=True))
            variables = [stored_variables.Variable(handle.op) for handle in handles]
            entries: dict[str, Any] = {"prefix": path, "tensor_names": names, "shape_and_slices": slices}
            values = [_current(handle, one.dtype) for handle, one in zip(handles, variables, strict=True)]
            with graph.control_dependencies([call("SaveV2", **entries, tensors=values)]):
                saving = identity(path, "control_dependency")
            with graph.device("/device:CPU:0"):
                values = op_function("RestoreV2")(**entries, dtypes=[one.dtype for one in variables])
            shapes = [one.shape if reshapes else None for one in variables]
            restoring = group(list(map(_assignment, handles, values, shapes)), name="restore_all")
        else:
            saving, restoring = identity(path, "control_dependency"), no_op("restore_all")
    return SaverDef(
        filename_tensor_name=path.name,
        save_tensor_name=saving.name,
        restore_op_name=restoring.name,
        version="V2",
    )


def _current(handle: Tensor, dtype: object) -> Tensor:
    if handle.op.type != "VarHandleOp":
        return handle
    snapshot = handle.graph._find_tensor(f"{handle.op.name}/Read/ReadVariableOp:0")
    if snapshot is not None and snapshot.op.type == "ReadVariableOp" and snapshot.op.inputs[0] is handle:
        return snapshot
    return call("ReadVariableOp", resource=handle, dtype=dtype)


def _assignment(handle: Tensor, value: Tensor, shape: TensorShape | None) -> Tensor:
    if shape is not None:
        value = call("Reshape", tensor=value, shape=constant(shape.as_list(), "int32"))
    if handle.op.type == "VarHandleOp":
        return call("AssignVariableOp", resource=handle, value=identity(value))
    return call("Assign", ref=handle, value=value, validate_shape=handle.shape.is_fully_defined())

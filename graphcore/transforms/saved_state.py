"""What an export puts into its checkpoint, and under which names.

An entry is named after its node, as by a new Saver. So merged models cannot clash, and a script that makes a
Saver of its own can restore the checkpoint too.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from graphcore._core.checkpoints import regions
from graphcore._core.checkpoints.stored_value import StoredValue
from graphcore._core.ops.traits import VARIABLE_OPS
from graphcore._core.passes import state_queries
from graphcore._core.views.elements import Operation
from graphcore.files.checkpoints.writing import Piece, Region, write_files
from graphcore.graph import Graph
from graphcore.model.bindings import Binding, StateKey
from graphcore.model.record import model_of
from graphcore.model.stored_values import find_variable
from graphcore.model.variables import Variable
from graphcore.names import numbered

_PART = re.compile(r"(.+)/part_[0-9]+((?:/.+)?)")  # A part's optimiser slots are named like w/part_0/Adam.


class SavedTensor(NamedTuple):
    entry: str
    value: StoredValue
    whole_shape: tuple[int, ...] = ()  # These two are set if the value is a part of its entry.
    region: Region = ()

    @property
    def shape_and_slices(self) -> str:
        if not self.region:
            return ""
        axes = ":".join(f"{axis.start},{len(axis)}" for axis in self.region)
        return f"{' '.join(map(str, self.whole_shape))} {axes}"


class SavedState:
    """The variables and tables of a graph that have values. No value is read before `write`."""

    def __init__(self, graph: Graph) -> None:
        self.variables: dict[Operation, SavedTensor] = {}
        self.tables: dict[Operation, list[SavedTensor]] = {}  # Each has its keys and its values.
        self.keys: set[StateKey] = set()
        bindings, parts = model_of(graph).bindings, {}
        for node, name, op_type, key in state_queries.state_holders(graph):
            if node < 0 or key in self.keys or key not in bindings:
                continue
            op, binding = graph._operation_at(node), bindings[key]
            try:
                if op_type in VARIABLE_OPS and (value := _variable_value(op, binding)):
                    self.variables[op] = SavedTensor(name, value)
                    parts[op] = _as_part(name, value, binding)
                    self.keys.add(key)
                elif "HashTable" in op_type and (contents := _table_contents(op, binding)):
                    self.tables[op] = [SavedTensor(f"{name}-{end}", contents[end]) for end in contents]
                    self.keys.add(key)
            except ValueError as error:
                kind = "variable" if op_type in VARIABLE_OPS else "lookup table"
                raise ValueError(f"Cannot export {kind} {name!r}: {error}") from None
        self._name_entries({op: part for op, part in parts.items() if part})

    def _name_entries(self, parts: dict[Operation, SavedTensor]) -> None:
        """Parts share an entry if they make up all of it. Those that a cut has left get one each."""
        taken = {tensor.entry for tensor in self.variables.values()}
        wholes: dict[str, dict[Operation, SavedTensor]] = {}
        for op, part in parts.items():
            wholes.setdefault(part.entry, {})[op] = part
        for entry, whole in wholes.items():
            if entry not in taken and _make_a_whole(list(whole.values())):
                self.variables |= whole
                taken.add(entry)
        for tensors in self.tables.values():
            for index, tensor in enumerate(tensors):
                entry = next(one for one in numbered(tensor.entry) if one not in taken)
                tensors[index] = tensor._replace(entry=entry)
                taken.add(entry)

    def tensors(self) -> Iterator[SavedTensor]:
        yield from self.variables.values()
        for tensors in self.tables.values():
            yield from tensors

    def write(self, prefix: str) -> None:
        """Copies the values one at a time."""
        wholes = ((one.entry, one.value.read()) for one in self.tensors() if not one.region)
        parts = (one for one in self.tensors() if one.region)
        write_files(prefix, wholes, (Piece(p.entry, p.whole_shape, p.region, p.value.read()) for p in parts))


def _variable_value(op: Operation, binding: Binding) -> StoredValue | None:
    variable = Variable(op)
    return (
        find_variable(binding, variable.dtype, variable.shape) if variable.dtype.is_numpy_compatible else None
    )


def _table_contents(op: Operation, binding: Binding) -> dict[str, StoredValue]:
    if binding.origin.checkpoint is None:
        return {}
    if binding.fault:
        raise ValueError(f"{binding.fault}.")
    if not binding.entries:
        return {}
    dtypes = [op.get_attr("key_dtype"), op.get_attr("value_dtype")]
    contents = binding.origin.checkpoint.open().find_table(binding.entries, dtypes)
    return dict(zip(("keys", "values"), contents, strict=True))


def _as_part(name: str, value: StoredValue, binding: Binding) -> SavedTensor | None:
    """Returns the variable as a part of the tensor that its name and its old entry say it belongs to."""
    spelling = value.shape_and_slices or next((one.shape_and_slices for one in binding.entries), "")
    if not spelling or not (match := _PART.fullmatch(name)):
        return None
    shape = tuple(map(int, spelling.split(" ")[:-1]))
    region = regions.parse_region(spelling, shape)
    return (
        SavedTensor(match[1] + match[2], value, shape, region)
        if regions.shape_of(region) == value.shape
        else None
    )


def _make_a_whole(parts: list[SavedTensor]) -> bool:
    """Tells whether the parts lie end to end along one axis, from its start to its end."""
    shape = parts[0].whole_shape
    axes = {
        axis
        for part in parts
        for axis, size in enumerate(shape)
        if part.region[axis : axis + 1] != (range(size),)
    }
    if len(axes) != 1 or len({(part.whole_shape, part.value.dtype) for part in parts}) > 1:
        return False
    (axis,) = axes
    spans = sorted((part.region[axis] for part in parts), key=lambda span: span.start)
    ends = [range(0), *spans, range(shape[axis], shape[axis])]
    return all(spans) and all(before.stop == after.start for before, after in pairwise(ends))

"""Finds the value of a variable in a checkpoint, or among arrays, and holds it against the variable."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from graphcore._core.checkpoints import regions
from graphcore._core.checkpoints.stored_value import StoredValue
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.dtypes import DType, as_dtype
from graphcore.files.checkpoints import Checkpoint
from graphcore.model.bindings import Binding, Entry
from graphcore.model.object_graphs import StoredObjects
from graphcore.suggestions import suggestion
from graphcore.tensors import make_tensor_proto
from graphcore.tensors.layout import Array, as_array
from graphcore.wording import some


class Arrays:
    """A mapping from entry names to arrays, read as a checkpoint is."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = arrays

    def _describe(self, name: str, shape_and_slices: str) -> tuple[DType, tuple[int, ...]]:
        array = self._array(name)
        return as_dtype(array.dtype), regions.shape_of(regions.parse_region(shape_and_slices, array.shape))

    def read(self, name: str, shape_and_slices: str = "", room: memoryview | None = None) -> Array:
        array = self._array(name)
        region = regions.parse_region(shape_and_slices, array.shape)
        part = np.array(
            array[regions.index_within(region, regions.whole(array.shape))], array.dtype, order="C"
        )
        if room is not None:
            room[:] = part.reshape(-1).view(np.uint8).data
        return part

    def _array(self, name: str) -> Array:
        return as_array(self._arrays[name])


def given_value(value: Array, dtype: DType, shape: TensorShape) -> StoredValue:
    """The variable's attrs may have been edited since `set_value` checked the array against them."""
    return StoredValue(Arrays({"value": value}), "the call of set_value", "value", "", False, dtype, shape)


def find_variable(binding: Binding, dtype: DType, shape: TensorShape) -> StoredValue | None:
    """Finds the given value, or else that in the model's own checkpoint. Errors are as those of `find`."""
    if binding.value is not None:
        return given_value(binding.value, dtype, shape)
    if binding.origin.checkpoint is None:
        return None
    if binding.fault:
        raise ValueError(f"{binding.fault}.")
    values = binding.origin.checkpoint.open()
    return values.find(binding.entries, dtype, shape) if values.has(binding) else None


class StoredValues:
    """No tensor is read until a StoredValue is, but for two entries that claim one variable."""

    def __init__(self, stored: Checkpoint | Mapping[str, Any]) -> None:
        self._names = stored
        self._source = stored if isinstance(stored, Checkpoint) else Arrays(stored)
        self._label = (
            f"the checkpoint {stored.prefix}" if isinstance(stored, Checkpoint) else "the given mapping"
        )

    def has(self, binding: Binding) -> bool:
        return any(map(self._as_stored, binding.entries))

    def find(self, entries: tuple[Entry, ...], dtype: DType, shape: TensorShape) -> StoredValue:
        """Raises ValueError if no entry fits or several differ. Its message follows the variable's name."""
        is_plain = len(entries) == 1 and entries[0].name in self._names
        stored = entries if is_plain else tuple(filter(None, map(self._as_stored, entries)))
        if not stored:
            wanted = entries[-1].name
            raise ValueError(f"{self._label} has no entry {wanted!r}.{suggestion(wanted, self._names)}")
        if len(stored) > 1 and len({self._content(entry, shape) for entry in stored}) > 1:
            raise ValueError(
                f"the graph restores it from different entries, {some(repr(one.name) for one in stored)}. "
                "A .meta file says which saver counts."
            )
        entry = stored[0]
        slices = self._slices(entry, shape) if entry.offsets else entry.shape_and_slices
        return StoredValue(self._source, self._label, entry.name, slices, entry.is_reshaped, dtype, shape)

    def find_table(self, entries: tuple[Entry, ...], dtypes: list[DType]) -> list[StoredValue]:
        """Finds a table's keys and values."""
        if len(entries) != len(dtypes):
            raise ValueError(f"the graph restores it from {len(entries)} entries.")
        return [
            self.find((one,), dtype, TensorShape(None)) for one, dtype in zip(entries, dtypes, strict=True)
        ]

    def _as_stored(self, entry: Entry) -> Entry | None:
        """Returns the entry under the name that it is stored by."""
        if entry.name in self._names:
            return entry
        other = self._objects and self._objects.entry_for(entry.name)
        return entry._replace(name=other) if other and other in self._names else None

    @cached_property
    def _objects(self) -> StoredObjects | None:
        return StoredObjects(self._source) if isinstance(self._source, Checkpoint) else None

    def _slices(self, entry: Entry, shape: TensorShape) -> str:
        if not entry.offsets:
            return entry.shape_and_slices
        _, whole = self._source._describe(entry.name, "")
        if not len(entry.offsets) == len(whole) == shape.rank:
            return entry.shape_and_slices
        extents = zip(entry.offsets, shape.as_list(), whole, strict=True)
        axes = ("-" if size == full else f"{start},{size}" for start, size, full in extents)
        return f"{' '.join(map(str, whole))} {':'.join(axes)}"

    def _content(self, entry: Entry, shape: TensorShape) -> bytes:
        array = self._source.read(entry.name, self._slices(entry, shape))
        return bytes(make_tensor_proto(array).SerializeToString())

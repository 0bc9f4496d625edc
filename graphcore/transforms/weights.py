"""Which checkpoint entry fills which variable, and the constants that hold those entries."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from graphcore._core.base.buffers import Block
from graphcore._core.edit import surveys
from graphcore._core.edit.resources import Resource
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.checkpoints import Checkpoint
from graphcore.dtypes import as_dtype, string
from graphcore.files.meta_graphs import field_head
from graphcore.messages import NodeDef, TensorProto, TensorShapeProto
from graphcore.suggestions import suggestion
from graphcore.tensors import make_ndarray, make_tensor_proto
from graphcore.tensors.layout import Array, array_shape
from graphcore.transforms.object_graphs import entries_by_handle
from graphcore.transforms.state import Part, Setup
from graphcore.wording import some

# Field numbers, from a GraphDef inwards: node, attr, an entry's value, tensor, tensor_content.
_NODE, _ATTR, _KEY, _VALUE, _TENSOR, _CONTENT = 1, 5, 1, 2, 8, 4
_MOST_RESTORED = 2**20  # the limit on one node's outputs
_BY_NAME = (
    " The graph has no restore op to say which entry is meant. If an edit dropped that, freeze the edited "
    "graph before you save it."
)


class Entry(NamedTuple):
    name: str
    shape_and_slices: str = ""
    is_reshaped: bool = False


class Weights:
    """Finds the entry for each variable, and holds it against the variable. No tensor is read yet."""

    def __init__(self, variables: list[Resource], setup: Setup, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        candidates = _restored_entries(setup)
        self._goes_by_name = not candidates and not setup.restore_op  # as a new Saver would
        if self._goes_by_name:
            candidates = {variable.key: [Entry(variable.name)] for variable in variables}
        if missed := [variable for variable in variables if variable.key not in candidates]:
            found = entries_by_handle(setup.graph, setup.meta_graph.object_graph_def, checkpoint)
            candidates |= {one.key: [Entry(found[one.name])] for one in missed if one.name in found}
        if unfilled := [repr(variable.name) for variable in variables if variable.key not in candidates]:
            raise ValueError(
                f"Cannot freeze: the graph's restore op copies no checkpoint entry into {some(unfilled)}. "
                "Use cut or fix_inputs on the tensors that read such a variable."
            )
        self._entries = {
            variable.key: self._choose(variable, candidates[variable.key]) for variable in variables
        }
        self._shapes = {variable.key: self._checked_shape(variable) for variable in variables}
        self._require_no_reset(variables, setup.initialising)

    def _require_no_reset(self, variables: list[Resource], initialising: Part) -> None:
        """An init op runs after the restore op. It may repeat a stored value, or leave one to chance."""
        draft = initialising.draft
        by_chance = surveys.random_assignments(draft)
        for variable in variables:
            for use in initialising.uses_of(variable):
                source = surveys.assigned_from(draft, use.top)
                value = source and surveys.constant_of(draft, source)
                if use.top in by_chance or (value and self._holds(variable, value)):
                    continue
                raise ValueError(
                    f"Cannot freeze variable {variable.name!r}: whatever the checkpoint holds, {use.op} node "
                    f"{use.name!r} changes it when the model is loaded."
                )

    def _holds(self, variable: Resource, tensor: bytes) -> bool:
        value = TensorProto.FromString(tensor)
        if (value.dtype, array_shape(value.tensor_shape)) != (variable.dtype, self._shapes[variable.key]):
            return False  # before it is filled to the shape that it claims
        return np.array_equal(self._read(variable), make_ndarray(value))

    def _read(self, variable: Resource) -> Array:
        return self._checkpoint.read(*self._entries[variable.key][:2]).reshape(self._shapes[variable.key])

    def _choose(self, variable: Resource, candidates: list[Entry]) -> Entry:
        stored = [entry for entry in dict.fromkeys(candidates) if entry.name in self._checkpoint]
        if not stored:
            wanted = candidates[0].name
            advice = suggestion(wanted, self._checkpoint) + (_BY_NAME if self._goes_by_name else "")
            raise ValueError(
                f"Cannot freeze variable {variable.name!r}: the checkpoint {self._checkpoint.prefix} has no "
                f"entry {wanted!r}.{advice}"
            )
        if len(stored) > 1 and len({self._content(entry) for entry in stored}) > 1:
            raise ValueError(
                f"Cannot freeze variable {variable.name!r}: the graph restores it from different entries, "
                f"{some(repr(entry.name) for entry in stored)}. A .meta file says which saver counts."
            )
        return stored[0]

    def _content(self, entry: Entry) -> bytes:
        return bytes(make_tensor_proto(self._checkpoint.read(*entry[:2])).SerializeToString())

    def _checked_shape(self, variable: Resource) -> tuple[int, ...]:
        entry = self._entries[variable.key]
        dtype, shape = self._checkpoint.dtype(entry.name), self._checkpoint.shape(*entry[:2])
        declared = TensorShape(TensorShapeProto.FromString(variable.shape))
        if entry.is_reshaped and declared.num_elements() == math.prod(shape):
            shape = tuple(size or 0 for size in declared.as_list())
        if dtype != as_dtype(variable.dtype) or not declared.is_compatible_with(shape):
            raise ValueError(
                f"Cannot freeze variable {variable.name!r}: it is {as_dtype(variable.dtype).name} of shape "
                f"{declared}, but {entry.name!r} in {self._checkpoint.prefix} is {dtype.name} of shape "
                f"{shape}."
            )
        return shape

    def joined(self, nodes: list[tuple[Resource, str, str, list[str]]], rest: memoryview) -> memoryview:
        """A GraphDef of a constant for each node, then `rest`. Weights are read straight into their place."""
        heads = [self._head(*node) for node in nodes]
        whole = memoryview(Block(sum(len(head) + size for head, size in heads) + len(rest)))
        at = 0
        for (variable, *_), (head, size) in zip(nodes, heads, strict=True):
            whole[at : at + len(head)] = head
            at += len(head) + size
            if size:
                self._checkpoint.read_into(whole[at - size : at], *self._entries[variable.key][:2])
        whole[at:] = rest
        return whole.toreadonly()

    def _head(self, variable: Resource, name: str, device: str, controls: list[str]) -> tuple[bytes, int]:
        """A constant as a field of a GraphDef, up to its raw content; and the size of that."""
        dtype, shape = as_dtype(variable.dtype), self._shapes[variable.key]
        node = NodeDef(name=name, op="Const", device=device, input=[f"^{source}" for source in controls])
        node.attr["dtype"].type = variable.dtype
        size = math.prod(shape) * dtype.size if math.prod(shape) > 1 else 0
        if size:
            tensor = TensorProto(dtype=variable.dtype, tensor_shape={"dim": [{"size": n} for n in shape]})
        else:  # strings and single numbers are listed, as other runtimes expect
            tensor = make_tensor_proto(self._read(variable), dtype)
        head = tensor.SerializeToString() + (field_head(_CONTENT, size) if size else b"")
        key = field_head(_KEY, len(b"value")) + b"value"
        for before, field in ((b"", _TENSOR), (key, _VALUE), (node.SerializeToString(), _ATTR), (b"", _NODE)):
            head = before + field_head(field, len(head) + size) + head
        return head, size


def _restored_entries(setup: Setup) -> dict[tuple[str, bytes, bytes], list[Entry]]:
    """By each variable's key."""
    draft = setup.restoring.draft

    @cache
    def texts_of(node: str) -> list[str]:
        tensor = surveys.constant_of(draft, node)
        if tensor is None:
            return []
        texts = TensorProto.FromString(tensor)
        if texts.dtype != string.as_datatype_enum:  # an import trusts a constant's dtype attr
            raise ValueError(f"Cannot freeze: the restore op reads names from {node!r}, which holds no text.")
        if math.prod(array_shape(texts.tensor_shape)) > _MOST_RESTORED:
            raise ValueError(f"Cannot freeze: {node!r} claims more names than a restore op can have outputs.")
        return [text.decode(errors="surrogateescape") for text in make_ndarray(texts).ravel()]

    entries: dict[tuple[str, bytes, bytes], list[Entry]] = {}
    for key, variable in setup.restoring.tracer.resources.items():
        for found in filter(None, (surveys.restored_from(draft, use.top) for use in variable.uses)):
            names, slices, index, is_reshaped = texts_of(found[0]), texts_of(found[1]), *found[2:]
            if index < min(len(names), len(slices)):
                entries.setdefault(key, []).append(Entry(names[index], slices[index], is_reshaped))
    return entries

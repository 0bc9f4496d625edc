"""Writes the saver of an export as NodeDefs, after the graph's own nodes.

`compat.savers` adds nodes to a graph instead, under the names that TensorFlow's scripts expect. That checks
and infers each node, which takes longer, and would need a copy of the graph here.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from graphcore._core.views.elements import Operation
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.dtypes import string
from graphcore.graph import Graph
from graphcore.messages import AttrValue, GraphDef, SaverDef
from graphcore.names import numbered
from graphcore.transforms.saved_state import SavedState

_STRING = {"type": string.as_datatype_enum}
_DEFAULT_SETTINGS = SaverDef(max_to_keep=5, keep_checkpoint_every_n_hours=10_000)  # A Saver has these.


class AddedNodes:
    """Nodes that are written after those of a graph, which itself stays as it is."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.graph_def = graph, GraphDef()

    @cached_property
    def _taken(self) -> set[str]:
        """TensorFlow 2's loader takes two names that differ only in case for one."""
        return set(map(str.lower, self.graph._node_names()))

    def is_free(self, name: str) -> bool:
        return name.lower() not in self._taken

    def add(self, name: str, op: str, inputs: Sequence[str] = (), **attrs: Mapping[str, Any]) -> str:
        """Returns the name that the node gets. Each attr is given as the fields of an AttrValue."""
        name = next(filter(self.is_free, numbered(name)))
        self._taken.add(name.lower())
        values = {key: AttrValue(**fields) for key, fields in attrs.items()}
        self.graph_def.node.add(name=name, op=op, input=inputs, attr=values)
        return name

    def add_strings(self, name: str, texts: list[str], shape: list[int]) -> str:
        values = [text.encode(errors="surrogateescape") for text in texts]
        tensor = {"dtype": "DT_STRING", "tensor_shape": TensorShape(shape).as_proto(), "string_val": values}
        return self.add(name, "Const", dtype=_STRING, value={"tensor": tensor})


def type_attr(op: Operation, key: str = "dtype") -> dict[str, int]:
    return {"type": op.get_attr(key).as_datatype_enum}


def add_saver(nodes: AddedNodes, state: SavedState, old: SaverDef) -> SaverDef:
    """Adds the nodes that save and restore the state, under the names that a Saver would give them."""
    scope = next(one for one in numbered("save") if nodes.is_free(f"{one}/Const"))
    default = nodes.add_strings(f"{scope}/filename", ["model"], [])
    file = nodes.add(
        f"{scope}/Const", "PlaceholderWithDefault", [default], dtype=_STRING, shape={"shape": {}}
    )
    saves: list[str] = []
    restores: list[str] = []
    if tensors := list(state.tensors()):
        names = nodes.add_strings(f"{scope}/tensor_names", [one.entry for one in tensors], [len(tensors)])
        slices = [one.shape_and_slices for one in tensors]
        header = [file, names, nodes.add_strings(f"{scope}/shape_and_slices", slices, [len(tensors)])]
        dtypes = {"list": {"type": [one.value.dtype.as_datatype_enum for one in tensors]}}
        restore = nodes.add(f"{scope}/RestoreV2", "RestoreV2", header, dtypes=dtypes)
        values, restores = _add_steps(nodes, state, scope, restore)
        saves = [nodes.add(f"{scope}/SaveV2", "SaveV2", header + values, dtypes=dtypes)]
    saved = nodes.add(f"{scope}/control_dependency", "Identity", [file, *_after(saves)], T=_STRING)
    settings = old if old.keep_checkpoint_every_n_hours > 0 else _DEFAULT_SETTINGS
    return SaverDef(
        filename_tensor_name=f"{file}:0",
        save_tensor_name=f"{saved}:0",
        restore_op_name=nodes.add(f"{scope}/restore_all", "NoOp", _after(restores)),
        max_to_keep=settings.max_to_keep,
        keep_checkpoint_every_n_hours=settings.keep_checkpoint_every_n_hours,
        version=SaverDef.V2,
    )


def _add_steps(nodes: AddedNodes, state: SavedState, scope: str, restore: str) -> tuple[list[str], list[str]]:
    """Returns the tensors to save, and the nodes that put each restored value in its place."""
    values: list[str] = []
    steps = []
    for op in state.variables:
        inputs, dtype, start = [op.name, f"{restore}:{len(values)}"], type_attr(op), f"{scope}/{op.name}"
        if op.type == "VarHandleOp":
            values.append(nodes.add(f"{start}/Read", "ReadVariableOp", [op.name], dtype=dtype))
            steps.append(nodes.add(f"{start}/Assign", "AssignVariableOp", inputs, dtype=dtype))
        else:
            values.append(op.name)
            is_fixed = {"b": op.outputs[0].shape.is_fully_defined()}
            steps.append(nodes.add(f"{start}/Assign", "Assign", inputs, T=dtype, validate_shape=is_fixed))
    for op in state.tables:
        inputs = [op.name, f"{restore}:{len(values)}", f"{restore}:{len(values) + 1}"]
        key, value, start = type_attr(op, "key_dtype"), type_attr(op, "value_dtype"), f"{scope}/{op.name}"
        version = "V2" if op.type.endswith("V2") else ""
        export = nodes.add(
            f"{start}/Export", f"LookupTableExport{version}", [op.name], Tkeys=key, Tvalues=value
        )
        values += [export, f"{export}:1"]
        steps.append(nodes.add(f"{start}/Import", f"LookupTableImport{version}", inputs, Tin=key, Tout=value))
    return values, steps


def _after(names: list[str]) -> list[str]:
    return [f"^{name}" for name in names]

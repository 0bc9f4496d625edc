"""Builds the graph that serves one saved function: its inputs, what it captures, and a call of it.

The objects that were saved decide, as they do for `tf.saved_model.load`. Of the file's own nodes, which serve
its saver and its signatures, only the captured constants are kept.
"""

import copy
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from graphcore._core.base.limits import MAX_CREATOR_DEPTH
from graphcore._core.ops.traits import CALL_OPS
from graphcore._core.views.graph import MARK_ATTR
from graphcore.dtypes import bool as boolean
from graphcore.dtypes import resource, string
from graphcore.files.reading import message_in, read_part
from graphcore.files.sources import Source
from graphcore.messages import (
    AttrValue,
    FunctionDef,
    GraphDef,
    MetaGraphDef,
    NodeDef,
    StructuredValue,
    TensorInfo,
)
from graphcore.model.object_graphs import VALUE_ENDING, object_paths
from graphcore.model.saved_functions import Trace, choose_trace
from graphcore.model.signatures import DEFAULT_SIGNATURE, PREDICT, tensor_names
from graphcore.model.stored_collections import MAIN_OP_COLLECTION
from graphcore.names import is_control, numbered, without_port

_SPARSE, _RAGGED, _VARIABLE = 1, 3, 9  # These are values of TypeSpecProto.TypeSpecClass.
# A session would make an anonymous table anew for each run, and lose what filled it.
_NAMED_TABLES = {
    "AnonymousHashTable": "HashTableV2",
    "AnonymousMutableHashTable": "MutableHashTableV2",
    "AnonymousMutableHashTableOfTensors": "MutableHashTableOfTensorsV2",
    "AnonymousMutableDenseHashTable": "MutableDenseHashTableV2",
}


def with_function(source: Source, name: str, training: bool) -> Source:
    """Returns the model with that function as its only signature."""
    meta_graph = read_part(source, MetaGraphDef, source.meta_graph_rest)
    trace = choose_trace(meta_graph.object_graph_def, name, training, source.label)
    graph_def = message_in(source, GraphDef)
    builder = _Builder(meta_graph, graph_def)
    try:
        builder.serve(trace, training)
    except ValueError as error:
        raise ValueError(f"Cannot serve the function {name!r} of {source.label}: {error}.") from None
    for field in ("node", "debug_info"):
        graph_def.ClearField(field)
    served, signature = copy.copy(source), builder.meta_graph.signature_def[DEFAULT_SIGNATURE]
    served.graph_def = memoryview(builder.graph_def.SerializeToString() + graph_def.SerializeToString())
    served.signatures = {DEFAULT_SIGNATURE: signature.SerializeToString()}
    infos = (*signature.inputs.values(), *signature.outputs.values())
    served.signature_tensors = [tensor for info in infos for tensor in tensor_names(info)]
    served.meta_graph_rest, served.function = builder.meta_graph.SerializeToString(), trace.name
    return served


class _Builder:
    def __init__(self, meta_graph: MetaGraphDef, graph_def: GraphDef) -> None:
        self.graph_def, self.meta_graph = GraphDef(), MetaGraphDef(meta_info_def=meta_graph.meta_info_def)
        self._saved, self._saved_assets = meta_graph.object_graph_def, meta_graph.asset_file_def
        self.meta_graph.object_graph_def.CopyFrom(self._saved)  # It says which variables are trained.
        self._saved_nodes = graph_def.node
        self._functions = {function.signature.name: function for function in graph_def.library.function}
        self._tensors: dict[int, str] = {}  # by the object that is captured
        self._asset_variables: dict[int, str] = {}
        self._names: dict[str, Iterator[str]] = {}
        self._init_steps: list[str] = []
        self._depth = 0  # This many objects are being made, each for the one before it.
        self._copies = 0  # This many nodes and calls have been followed for the current resource.

    def serve(self, trace: Trace, training: bool) -> None:
        function = self._function(trace.concrete_name)
        signature = self.meta_graph.signature_def[DEFAULT_SIGNATURE]
        signature.method_name = PREDICT
        counts = {key: _count_tensors(key, spec) for key, spec in trace.inputs.items()}
        captured = self._saved.concrete_functions[trace.concrete_name].bound_inputs
        if sum(counts.values()) + len(captured) != len(function.signature.input_arg):
            raise ValueError("the arguments that were saved with it do not match its definition")
        arguments: list[str] = []
        for key, spec in trace.inputs.items():
            if key == trace.mode_input:
                value = {"tensor": {"dtype": boolean.as_datatype_enum, "bool_val": [training]}}
                arguments.append(
                    self._add(key, "Const", dtype={"type": boolean.as_datatype_enum}, value=value).name
                )
                continue
            parts = [
                self._placeholder(key, spec, function, len(arguments) + part) for part in range(counts[key])
            ]
            arguments += [part.name for part in parts]
            signature.inputs[key].CopyFrom(_tensor_info(spec, parts))
        call = self._call("call", trace.concrete_name, arguments, is_setup=False)
        results = [
            TensorInfo(name=f"{call}:{port}", dtype=result.type, tensor_shape={"unknown_rank": True})
            for port, result in enumerate(function.signature.output_arg)
        ]
        counts = {key: _count_tensors(key, spec) for key, spec in trace.outputs.items()}
        if not counts or sum(counts.values()) != len(results):
            raise ValueError("its results do not match its definition" if counts else "it returns no tensor")
        for key, spec in trace.outputs.items():
            signature.outputs[key].CopyFrom(_tensor_info(spec, results[: counts[key]]))
            del results[: counts[key]]
        self._add_init_op()

    def _placeholder(
        self, key: str, spec: StructuredValue, function: FunctionDef, position: int
    ) -> TensorInfo:
        dtype = function.signature.input_arg[position].type
        recorded = function.attr.get("_input_shapes", AttrValue()).list.shape
        if dtype == resource.as_datatype_enum:
            raise ValueError(f"its argument {key!r} is a variable or a table, which cannot be fed")
        shape = recorded[position] if position < len(recorded) else {"unknown_rank": True}
        if spec.HasField("tensor_spec_value"):
            shape = spec.tensor_spec_value.shape
        node = self._add(key, "Placeholder", dtype={"type": dtype}, shape={"shape": shape})
        return TensorInfo(name=f"{node.name}:0", dtype=dtype, tensor_shape=shape)

    def _call(self, name: str, function: str, arguments: list[str], is_setup: bool) -> str:
        definition = self._function(function).signature
        return str(
            self._add(
                name,
                "StatefulPartitionedCall",
                [*arguments, *self._captures(function, is_setup)],
                Tin={"list": {"type": [arg.type for arg in definition.input_arg]}},
                Tout={"list": {"type": [arg.type for arg in definition.output_arg]}},
                f={"func": {"name": function}},
            ).name
        )

    def _captures(self, function: str, is_setup: bool) -> list[str]:
        tensors = []
        for number in self._saved.concrete_functions[function].bound_inputs:
            if not 0 <= number < len(self._saved.nodes) or self._tensors.get(number) == "":
                raise ValueError("its object graph is damaged")
            if number not in self._tensors:
                if self._depth >= MAX_CREATOR_DEPTH:
                    raise ValueError(f"over {MAX_CREATOR_DEPTH} of its resources each need the next")
                self._tensors[number] = ""  # An object that needs itself is refused above.
                self._depth += 1
                self._tensors[number] = self._recreate(number)
                self._depth -= 1
            is_kept_path = not is_setup and self._saved.nodes[number].HasField("asset")
            tensors.append(self._kept_path(number) if is_kept_path else self._tensors[number])
        return tensors

    def _recreate(self, number: int) -> str:
        """Adds the nodes for a captured object, and returns the tensor that stands for it."""
        saved, path = self._saved.nodes[number], self._paths.get(number, "").removeprefix("/")
        match saved.WhichOneof("kind"):
            case "variable":
                name, entries = saved.variable.name or path, [path + VALUE_ENDING] if path else []
                return self._variable(without_port(name), saved.variable.dtype, saved.variable.shape, entries)
            case "constant" if (constant := self._constants.get(saved.constant.operation)) is not None:
                return str(self._add(constant.name, "Const", **constant.attr).name)
            case "asset" if 0 <= saved.asset.asset_file_def_index < len(self._saved_assets):
                node = self._add(
                    "asset_path", "Placeholder", dtype={"type": string.as_datatype_enum}, shape={"shape": {}}
                )
                filename = self._saved_assets[saved.asset.asset_file_def_index].filename
                self.meta_graph.asset_file_def.add(filename=filename, tensor_info={"name": f"{node.name}:0"})
                return str(node.name)
            case "resource" if creator := self._method(number, "_create_resource"):
                entries = [f"{path}/.ATTRIBUTES/table-{part}" for part in ("keys", "values")]
                arguments = self._captures(creator, is_setup=False)
                self._copies = 0
                return self._copy_result(creator, arguments, entries if saved.saveable_objects else [])
        kind = saved.user_object.identifier or saved.registered_name or saved.WhichOneof("kind")
        raise ValueError(f"it captures {path or 'an object'!r} ({kind}), which graphcore cannot make again")

    def _variable(self, name: str, dtype: int, shape: Any, entries: list[str]) -> str:
        node = self._add(name or "Variable", "VarHandleOp", dtype={"type": dtype}, shape={"shape": shape})
        _hold_state(node, entries)
        return str(node.name)

    def _kept_path(self, number: int) -> str:
        """Loaders feed an asset's path only to the init op, so a variable keeps it for later runs."""
        if number not in self._asset_variables:
            dtype = {"type": string.as_datatype_enum}
            handle = self._variable("kept_asset_path", dtype["type"], {}, [])
            assign = self._add(
                f"{handle}/Assign", "AssignVariableOp", [handle, self._tensors[number]], dtype=dtype
            )
            self._init_steps.append(assign.name)
            self._asset_variables[number] = self._add(
                f"{handle}/Read", "ReadVariableOp", [handle], dtype=dtype
            ).name
        return self._asset_variables[number]

    def _copy_result(self, name: str, arguments: list[str], entries: list[str]) -> str:
        """Copies the node that makes a resource out of its creator, so that it has one name and one mark."""
        function = self._function(name)
        given = dict(zip((arg.name for arg in function.signature.input_arg), arguments, strict=False))
        body = {node.name: node for node in function.node_def}

        def copied(tensor: str) -> str:
            source = without_port(tensor)
            if source not in given:
                self._copies += 1
                if source not in body or self._copies > MAX_CREATOR_DEPTH or not tensor.endswith(":0"):
                    raise ValueError(f"the function {name!r} does not make a resource in a way that is known")
                node = body[source]
                inputs = [copied(each) for each in node.input if not is_control(each)]
                given[source] = self._copy_node(node, inputs, entries)
            return given[source]

        results = [function.ret[arg.name] for arg in function.signature.output_arg]
        return copied(results[0] if results else "")

    def _copy_node(self, node: NodeDef, inputs: list[str], entries: list[str]) -> str:
        if node.op == "Identity" and inputs:
            return inputs[0]
        if node.op in CALL_OPS:
            return self._copy_result(node.attr["f"].func.name, inputs, entries)
        added = self._add(node.name, _NAMED_TABLES.get(node.op, node.op), inputs, **node.attr)
        if "HashTable" in node.op:
            _hold_state(added, entries)
        elif "shared_name" in node.attr:
            added.attr["shared_name"].s = added.name.encode()
        return str(added.name)

    def _add_init_op(self) -> None:
        """Runs the initialiser of each resource that is used, and any other that sets such a resource up."""
        resources = (number for number, saved in enumerate(self._saved.nodes) if saved.HasField("resource"))
        waiting = {number: name for number in resources if (name := self._method(number, "_initialize"))}

        def is_needed(number: int) -> bool:
            filled = (number, *self._saved.concrete_functions[waiting[number]].bound_inputs)
            return any(one in self._tensors and self._saved.nodes[one].HasField("resource") for one in filled)

        while needed := list(filter(is_needed, waiting)):
            self._init_steps += [
                self._call("init", waiting.pop(number), [], is_setup=True) for number in needed
            ]
        if self._init_steps:
            group = self._add("init_all", "NoOp", [f"^{step}" for step in self._init_steps])
            self.meta_graph.collection_def[MAIN_OP_COLLECTION].node_list.value.append(group.name)

    def _method(self, number: int, name: str) -> str | None:
        """Returns the FunctionDef's name for one of a resource's functions."""
        for child in self._saved.nodes[number].children:
            if child.local_name == name and 0 <= child.node_id < len(self._saved.nodes):
                saved = self._saved.nodes[child.node_id]
                names = [
                    *saved.function.concrete_functions,
                    saved.bare_concrete_function.concrete_function_name,
                ]
                return str(names[0]) or None
        return None

    def _function(self, name: str) -> FunctionDef:
        if name not in self._functions:
            raise ValueError(f"the graph lacks the definition of {name!r}")
        return self._functions[name]

    def _add(self, wanted: str, op: str, inputs: Sequence[str] = (), /, **attrs: Any) -> NodeDef:
        base = re.sub(r"[^\w./>-]", "_", wanted, flags=re.ASCII).lstrip("_/>-") or op
        candidates = self._names.setdefault(base, numbered(base))
        name = next(one for one in candidates if one == base or one not in self._names)
        if name != base:
            next(self._names.setdefault(name, numbered(name)))
        values = {key: AttrValue(**one) if isinstance(one, dict) else one for key, one in attrs.items()}
        return self.graph_def.node.add(name=name, op=op, input=inputs, attr=values)

    @cached_property
    def _paths(self) -> Mapping[int, str]:
        return object_paths(self._saved)

    @cached_property
    def _constants(self) -> dict[str, NodeDef]:
        return {node.name: node for node in self._saved_nodes if node.op == "Const"}


def _hold_state(node: NodeDef, entries: list[str]) -> None:
    """Gives a variable or table a name of its own, and marks the checkpoint entries that fill it."""
    node.attr["shared_name"].s = node.name.encode()
    node.attr[MARK_ATTR].s = json.dumps({"entries": [[name, "", False, None] for name in entries]}).encode()


def _count_tensors(key: str, spec: StructuredValue) -> int:
    if not spec.HasField("type_spec_value"):
        return 1
    composite = spec.type_spec_value
    state = composite.type_state.tuple_value.values
    if composite.type_spec_class == _VARIABLE:
        raise ValueError(f"{key!r} is a variable, which a signature cannot hold")
    if composite.type_spec_class == _RAGGED and len(state) > 2:  # Older files do not state the count.
        return 1 + max(int(state[2].int64_value), 0)
    return 3 if composite.type_spec_class == _SPARSE else max(int(composite.num_flat_components), 1)


def _tensor_info(spec: StructuredValue, parts: list[TensorInfo]) -> TensorInfo:
    if not spec.HasField("type_spec_value"):
        shape = spec.tensor_spec_value.shape if spec.HasField("tensor_spec_value") else parts[0].tensor_shape
        return TensorInfo(name=parts[0].name, dtype=parts[0].dtype, tensor_shape=shape)
    composite = spec.type_spec_value
    if composite.type_spec_class != _SPARSE:
        return TensorInfo(composite_tensor={"type_spec": composite, "components": parts})
    fields = ("indices_tensor_name", "values_tensor_name", "dense_shape_tensor_name")
    names = {field: part.name for field, part in zip(fields, parts, strict=True)}
    shape = next((one.tensor_shape_value for one in composite.type_state.tuple_value.values), None)
    return TensorInfo(coo_sparse=names, dtype=parts[1].dtype, tensor_shape=shape)

"""TensorFlow 2's loader: a SavedModel's objects, with their variables, signatures and functions."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, NamedTuple

from graphcore._core.building.op_functions import op_function
from graphcore._core.ops.traits import CALL_OPS
from graphcore._core.passes.state_queries import state_holders
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat import nest, tracing
from graphcore.compat.building.basics import placeholder
from graphcore.compat.function_graphs import FuncGraph
from graphcore.compat.graph_keys import GraphKeys
from graphcore.compat.saved_model import constants, loader
from graphcore.compat.saved_model.signature_defs import predict_signature_def
from graphcore.compat.saved_model.structures import decode
from graphcore.compat.shapes import TensorSpec
from graphcore.files.local_files import AnyPath, local_path
from graphcore.files.reading import read_part
from graphcore.graph import Graph
from graphcore.loading import load as load_graph
from graphcore.messages import MetaGraphDef, NameAttrList, SignatureDef, VariableDef
from graphcore.model.bindings import Entry
from graphcore.model.object_graphs import entries_by_handle, variable_entries
from graphcore.model.record import model_of
from graphcore.model.signatures import served_names, tensors_by_key
from graphcore.model.stored_files import StoredCheckpoint

_LISTS = ("trackable_list_wrapper", "trackable_tuple_wrapper")


class LoadedVariable:
    """A variable of a loaded model. Its value is read when it is asked for."""

    def __init__(self, name: str, spec: TensorSpec, trainable: bool, read: Any) -> None:
        self.name, self.shape, self.dtype, self.trainable = f"{name}:0", spec.shape, spec.dtype, trainable
        self._read = read

    def get_shape(self) -> TensorShape:
        return self.shape

    def numpy(self) -> Any:
        return self._read()[()]

    def __array__(self, dtype: Any = None, copy: object = None) -> Any:
        return self._read().astype(dtype) if dtype else self._read()

    def assign(self, value: object) -> None:
        raise NotImplementedError(
            "graphcore has no eager mode. To change a variable, use graphcore.load(path)[name].set_value."
        )

    def __repr__(self) -> str:
        return (
            f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}, numpy={self.numpy()!r}>"
        )


class Module:
    """An object that has functions and variables as its attributes."""

    def __init__(self, name: str | None = None) -> None:
        self._name = name


class LoadedObject(Module):
    """Each child is made on first use."""

    def __init__(self, model: "_Model", children: dict[str, int]) -> None:
        self._model, self._children = model, children

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in vars(self).get("_children", ()):
            raise AttributeError(f"The loaded object has no {name!r}.")
        return self._model.object_at(self._children[name])

    def __dir__(self) -> list[str]:
        return [*self._children, *super().__dir__()]


class _CallableObject(LoadedObject):
    @property
    def __call__(self) -> Any:
        return self._model.object_at(self._children["__call__"])


class LoadedFunction(tracing.Function):
    """A saved function, which has only the traces that were saved with it."""

    def __init__(
        self, traces: list[tracing.ConcreteFunction], keywords: list[str], defaults: dict[str, Any]
    ) -> None:
        super().__init__(self._call)
        self.concrete_functions, self._keywords, self._defaults = traces, keywords, defaults

    def _list_all_concrete_functions_for_serialization(self) -> list[tracing.ConcreteFunction]:
        return self.concrete_functions

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        values = self._defaults | dict(zip(self._keywords, args, strict=False)) | kwargs
        args = *(values.pop(key) for key in self._keywords if key in values), *args[len(self._keywords) :]
        for trace in self.concrete_functions:
            if _fits((args, values), trace.structured_input_signature):
                return trace(*args, **values)
        offered = [trace.structured_input_signature for trace in self.concrete_functions]
        raise ValueError(f"The function was not saved for these arguments, but for {offered}.")

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> tracing.ConcreteFunction:
        if not args and not kwargs and len(self.concrete_functions) == 1:
            return self.concrete_functions[0]
        named = dict(zip(self._keywords, args, strict=False))
        return tracing.trace(self._call, args[len(named) :], named | kwargs, "restored_function_body")


def _fits(given: Any, signature: Any) -> bool:
    values, specs = nest.flatten(given), nest.flatten(signature)
    return len(values) == len(specs) and all(
        isinstance(value, Tensor) and spec.is_compatible_with(value)
        if isinstance(spec, TensorSpec)
        else not isinstance(value, Tensor) and spec == value
        for value, spec in zip(values, specs, strict=True)
    )


class _Model:
    def __init__(self, graph: Graph, meta_graph: MetaGraphDef) -> None:
        self.graph, self._saved = graph, meta_graph.object_graph_def
        self._objects: dict[int, Any] = {}
        self._prefix = graph._model.sources[0].checkpoint
        self._checkpoint = StoredCheckpoint(self._prefix) if self._prefix else None

    @cached_property
    def _entries(self) -> dict[int, str]:
        return variable_entries(self._saved)

    def object_at(self, index: int) -> Any:
        """Lists and dicts are filled without recursion, since they may be deep or hold themselves."""
        made: dict[int, Any] = {}
        pending = [index]
        while pending:
            if (at := pending.pop()) not in self._objects and at not in made:
                made[at] = self._make(at)
                if isinstance(made[at], list | dict):
                    pending += nest.flatten(made[at])
        self._objects |= made
        for one in made.values():
            for key in range(len(one)) if isinstance(one, list) else one if isinstance(one, dict) else ():
                one[key] = self._objects[one[key]]
        return self._objects[index]

    def _node(self, index: int) -> Any:
        if not 0 <= index < len(self._saved.nodes):
            raise ValueError(f"The SavedModel is damaged: it refers to object {index}, but has none such.")
        return self._saved.nodes[index]

    def _make(self, index: int) -> Any:
        """A list or dict has the indices of its items, for `object_at` to replace."""
        node = self._node(index)
        children = {child.local_name: child.node_id for child in node.children}
        match node.WhichOneof("kind"), node.user_object.identifier:
            case "variable", _:
                spec = TensorSpec(node.variable.shape, node.variable.dtype)
                read = partial(self._read, index, spec)
                return LoadedVariable(node.variable.name, spec, node.variable.trainable, read)
            case "function", _:
                return self._function(node.function)
            case "bare_concrete_function", _:
                bare = node.bare_concrete_function
                return self.trace(bare.concrete_function_name, list(bare.argument_keywords))
            case _, kind if kind in _LISTS:
                return [children[key] for key in sorted(filter(str.isdecimal, children), key=int)]
            case _, "trackable_dict_wrapper":
                return children
        return (_CallableObject if "__call__" in children else LoadedObject)(self, children)

    def _read(self, index: int, spec: TensorSpec) -> Any:
        if self._checkpoint is None or index not in self._entries:
            raise ValueError("The SavedModel has no checkpoint with the value of this variable.")
        return self._checkpoint.open().find((Entry(self._entries[index]),), spec.dtype, spec.shape).read()

    def _function(self, saved: Any) -> LoadedFunction:
        parameters = decode(saved.function_spec.fullargspec)
        keywords = list(getattr(parameters, "args", ()))[saved.function_spec.is_method :]
        defaults = dict(
            zip(reversed(keywords), reversed(getattr(parameters, "defaults", None) or ()), strict=False)
        )
        defaults |= getattr(parameters, "kwonlydefaults", None) or {}
        return LoadedFunction(
            [self.trace(name, keywords) for name in saved.concrete_functions], keywords, defaults
        )

    def trace(self, name: str, keywords: list[str]) -> tracing.ConcreteFunction:
        signature = decode(self._saved.concrete_functions[name].canonicalized_input_signature)
        make_graph = partial(tracing.graph_of_call, partial(self._call_saved, name), signature, name)
        function = tracing.ConcreteFunction(name, make_graph, signature, keywords)
        function.variables = self._variables_of(name)
        return function

    def _variables_of(self, name: str) -> tuple[LoadedVariable, ...]:
        saved = self._saved.concrete_functions.get(name)
        bound = saved.bound_inputs if saved else ()
        return tuple(self.object_at(one) for one in bound if self._node(one).HasField("variable"))

    def _call_saved(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Adds a call to a copy of the model, and copies what that needs into the default graph."""
        saved, graph = self._saved.concrete_functions[name], self.graph.clone()
        values = [one for one in nest.flatten((args, kwargs)) if isinstance(one, Tensor)]
        with graph.as_default():
            inputs = [placeholder(one.dtype, one.shape) for one in values]
            dtypes = [as_dtype(result.type) for result in graph.op_def_for_type(name).output_arg]
            outputs = op_function("StatefulPartitionedCall")(
                args=inputs + self._captured(graph, name), Tout=dtypes, f=NameAttrList(name=name)
            )
        results = iter(_copy_part(graph, inputs, values, outputs))
        structure = decode(saved.output_signature)
        return nest.map_structure(
            lambda one: next(results) if isinstance(one, TensorSpec) else one, structure
        )

    def _captured(self, graph: Graph, name: str) -> list[Tensor]:
        bindings = model_of(graph).bindings
        handles = {
            entry.name: handle
            for node, handle, op, key in state_holders(graph)
            if node >= 0 and op == "VarHandleOp" and key in bindings
            for entry in bindings[key].entries
            if not entry.shape_and_slices
        }
        handles |= {entry: node for node, entry in entries_by_handle(graph, self._saved).items()}
        captured = []
        for index in self._saved.concrete_functions[name].bound_inputs:
            node = self._node(index).constant.operation or handles.get(self._entries.get(index, ""))
            if not node:
                raise NotImplementedError(
                    f"The function {name!r} uses a table, or a variable that the graph does not restore. "
                    "Open it through a signature, or with graphcore.load(path, function=name)."
                )
            captured.append(graph.get_operation_by_name(node).outputs[0])
        return captured

    def signature(self, key: str) -> tracing.ConcreteFunction:
        graph, stored = self.graph, self.graph.signatures[key]
        inputs, outputs = (tensors_by_key(graph, side) for side in (stored.inputs, stored.outputs))
        specs = {name: _spec(stored.inputs, name, tensor) for name, tensor in inputs.items()}
        signature: Any = (), specs

        def call(**values: Tensor) -> dict[str, Tensor]:
            copies = _copy_part(
                graph, list(inputs.values()), [values[one] for one in inputs], [*outputs.values()]
            )
            return dict(zip(outputs, copies, strict=True))

        def traced() -> FuncGraph:
            body = tracing.graph_of_call(call, signature, key)
            for name, tensor in body.structured_outputs.items():
                body.structured_outputs[name] = spec = _spec(stored.outputs, name, tensor)
                tensor.set_shape(spec.shape)
            return body

        def pruned() -> FuncGraph:
            return tracing.prune(graph, inputs, outputs).graph

        calls = [one.op for one in outputs.values() if one.op.type in CALL_OPS]
        name = calls[0].get_attr("f").name if calls and self._saved.nodes else key
        function = tracing.ConcreteFunction(
            name, traced if self._saved.nodes else pruned, signature, [*specs]
        )
        function.variables = self._variables_of(name)
        return function


def _spec(infos: Mapping[str, Any], key: str, tensor: Tensor) -> TensorSpec:
    stored = TensorShape(infos[key].tensor_shape if key in infos else None)
    shape = stored.merge_with(tensor.shape) if stored.is_compatible_with(tensor.shape) else tensor.shape
    return TensorSpec(shape, tensor.dtype.base_dtype, key)


def _copy_part(graph: Graph, inputs: list[Tensor], values: list[Tensor], outputs: list[Tensor]) -> list[Any]:
    part = tracing.prune(graph, inputs, outputs)
    return tracing.copy_into_default(part.graph, part._arguments, values, part.outputs, "")


def load(export_dir: AnyPath, tags: Any = None, options: object = None) -> Any:
    """Returns the root object, whose `signatures` are concrete functions. No weight is read until needed."""
    folder = local_path(export_dir)
    if not loader.contains_saved_model(folder):
        loader.parse_saved_model(folder)  # This raises the error that names the cause.
    wanted = None if tags is None else sorted(tags) if isinstance(tags, set) else nest.flatten(tags)
    try:
        graph = load_graph(folder, wanted)
    except ValueError:
        if wanted is not None:
            loader.get_meta_graph_def(folder, ",".join(wanted))  # Wrong tags are a RuntimeError.
        raise
    source = graph._model.sources[0]
    meta_graph = read_part(source, MetaGraphDef, source.meta_graph_rest)
    model = _Model(graph, meta_graph)
    root = (
        model.object_at(0) if meta_graph.object_graph_def.nodes else _root_without_objects(model, meta_graph)
    )
    saved_order = getattr(getattr(root, "signatures", None), "_children", ())
    served = served_names(graph.signatures)
    keys = dict.fromkeys([*(key for key in saved_order if key in served), *served])
    root.signatures = MappingProxyType({key: model.signature(key) for key in keys})
    root.tensorflow_version = meta_graph.meta_info_def.tensorflow_version
    root.tensorflow_git_version = meta_graph.meta_info_def.tensorflow_git_version
    return root


def _root_without_objects(model: _Model, meta_graph: MetaGraphDef) -> Any:
    root: Any = LoadedObject(model, {})
    listed, trainable = (
        {VariableDef.FromString(one).variable_name for one in meta_graph.collection_def[key].bytes_list.value}
        for key in (GraphKeys.GLOBAL_VARIABLES, GraphKeys.TRAINABLE_VARIABLES)
    )

    def read(name: str) -> Any:
        if (value := model.graph.variables[name].value) is None:
            raise ValueError(f"The SavedModel's checkpoint has no value for variable {name!r}.")
        return value

    root.variables = [
        LoadedVariable(name, TensorSpec(one.shape, one.dtype), f"{name}:0" in trainable, partial(read, name))
        for name, one in model.graph.variables.items()
        if f"{name}:0" in listed
    ]
    root.graph, root.prune = model.graph, partial(tracing.prune, model.graph)
    return root


def save(obj: Any, export_dir: AnyPath, signatures: Any = None, options: object = None) -> None:
    """Writes the signatures, or else the object's own, to a new or empty folder. It writes no objects."""
    signatures = getattr(obj, "signatures", None) if signatures is None else signatures
    if signatures is None:
        signatures = [one for one in (getattr(obj, name) for name in dir(obj)) if _has_input_signature(one)]
        if len(signatures) != 1:
            raise ValueError("graphcore saves signatures, not objects. Give them as signatures=.")
        signatures = signatures[0]
    if not isinstance(signatures, Mapping):
        signatures = {constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signatures}
    with Graph().as_default() as graph:
        added = {key: _add_signature(key, function) for key, function in signatures.items()}
    graph.signatures.update(added)
    graph.export_saved_model(os.fsdecode(export_dir))


def _has_input_signature(value: object) -> bool:
    return isinstance(value, tracing.Function) and value.input_signature is not None


def _add_signature(key: str, function: Any) -> SignatureDef:
    concrete = function.get_concrete_function() if isinstance(function, tracing.Function) else function
    specs = [one for one in nest.flatten(concrete.structured_input_signature) if isinstance(one, TensorSpec)]
    inputs: dict[str, Tensor] = {}
    for spec, one in zip(specs, concrete._arguments, strict=True):
        # The items of a nested argument share its name.
        name = spec.name if spec.name and spec.name not in inputs else one.op.name
        inputs[name] = placeholder(one.dtype, one.shape, f"{key}_{one.op.name}")
    values = iter(inputs.values())
    args, kwargs = nest.map_structure(
        lambda one: next(values) if isinstance(one, TensorSpec) else one, concrete.structured_input_signature
    )
    results = concrete(*args, **kwargs)
    if not isinstance(results, Mapping):
        results = {f"output_{index}": one for index, one in enumerate(nest.flatten(results))}
    return predict_signature_def(inputs, results)


class _Child(NamedTuple):
    name: str
    ref: Any


class ObjectView:
    """Lists the children of a loaded object, as `saved_model_cli` asks of TensorFlow."""

    def __init__(self, root: LoadedObject) -> None:
        self.root = root

    def list_children(self, obj: LoadedObject) -> Iterator[_Child]:
        return (_Child(name, getattr(obj, name)) for name in obj._children)

"""`tf.function` and `wrap_function`, as far as they make graphs. Python's own control flow is not traced."""

import inspect
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial, update_wrapper
from typing import Any

from graphcore._core.views.elements import Operation, Tensor
from graphcore.compat import nest
from graphcore.compat.building.basics import convert_to_tensor, identity, placeholder
from graphcore.compat.function_graphs import FuncGraph
from graphcore.compat.importing import import_graph_def
from graphcore.compat.shapes import TensorSpec
from graphcore.graph import Graph, _default_graphs, get_default_graph
from graphcore.importing import ImportGraphDefOptions, import_into
from graphcore.messages import GraphDef


class ConcreteFunction:
    """A graph with inputs and outputs, which is made on first use. Calling it copies its nodes."""

    variables: Sequence[Any] = ()

    def __init__(
        self,
        name: str,
        make_graph: Callable[[], FuncGraph],
        signature: tuple[tuple[Any, ...], dict[str, Any]] | None,
        keywords: Sequence[str] = (),
    ) -> None:
        """`keywords` are the names under which the positional arguments may be given too."""
        self.name, self.structured_input_signature = name.encode(), signature
        self._make_graph, self._arg_keywords = make_graph, list(keywords)

    @cached_property
    def graph(self) -> FuncGraph:
        return self._make_graph()

    @property
    def _arguments(self) -> list[Tensor]:
        return self.graph.inputs

    @property
    def inputs(self) -> list[Tensor]:
        """The arguments, and then the handles of the variables."""
        return self._arguments + self.captured_inputs

    @property
    def captured_inputs(self) -> list[Tensor]:
        return [op.outputs[0] for op in self.graph._operations_of_type("VarHandleOp")]

    @property
    def outputs(self) -> list[Tensor]:
        return self.graph.outputs

    @property
    def structured_outputs(self) -> Any:
        return self.graph.structured_outputs

    @property
    def output_shapes(self) -> Any:
        return nest.map_structure(lambda one: getattr(one, "shape", None), self.structured_outputs)

    @property
    def output_dtypes(self) -> Any:
        return nest.map_structure(lambda one: getattr(one, "dtype", None), self.structured_outputs)

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(one for one in self.variables if one.trainable)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        _require_graph_block(self.name.decode())
        given = self._tensor_arguments(list(args), kwargs)
        tensors = [
            convert_to_tensor(value, one.dtype) for value, one in zip(given, self._arguments, strict=True)
        ]
        for tensor, one in zip(tensors, self._arguments, strict=True):
            if not one.shape.is_compatible_with(tensor.shape):
                raise TypeError(f"{one.op.name!r} has the shape {one.shape}, which {tensor!r} does not fit.")
        scope = get_default_graph().unique_name("StatefulPartitionedCall")
        results = iter(copy_into_default(self.graph, self._arguments, tensors, self.outputs, scope))
        return nest.map_structure(lambda one: None if one is None else next(results), self.structured_outputs)

    def _tensor_arguments(self, args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
        """Lists the values for the placeholders. A plain value that it was traced with may be left out."""
        specs, named = self.structured_input_signature or ((), {})
        if len(args) > len(specs):  # All the tensors may be given in a row.
            specs, named = tuple(map(TensorSpec.from_tensor, self._arguments)), {}
        for position in range(len(args), len(specs)):
            keyword = self._arg_keywords[position] if position < len(self._arg_keywords) else ""
            args.append(kwargs.pop(keyword, specs[position]))
        try:
            return _given_for((specs, named), (args, named | kwargs))
        except ValueError as error:
            raise TypeError(f"{self!r} was called with other arguments: {error}") from None

    def _over(self, graph: Graph) -> "ConcreteFunction":
        """Gives the function of an edited graph whose inputs and outputs have kept their names."""
        names = [tensor.name for tensor in self.outputs]
        return _with_ends(graph, self.graph.name, [one.name for one in self._arguments], names)

    def prune(self, feeds: Any, fetches: Any, name: str | None = None) -> "ConcreteFunction":
        return prune(self.graph, feeds, fetches, name)

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self.name.decode()} of {self.structured_input_signature}>"


def _given_for(spec: Any, value: Any) -> list[Any]:
    """Lists the parts of a value that stand at the TensorSpecs. The other parts must equal the spec's."""
    if isinstance(spec, TensorSpec):
        if isinstance(value, TensorSpec):
            raise ValueError(f"it needs a tensor for {spec!r}.")
        return [value]
    if isinstance(spec, Mapping) and isinstance(value, Mapping) and spec.keys() == value.keys():
        return [leaf for key in sorted(spec) for leaf in _given_for(spec[key], value[key])]
    if isinstance(spec, list | tuple) and isinstance(value, list | tuple) and len(spec) == len(value):
        return [leaf for pair in zip(spec, value, strict=True) for leaf in _given_for(*pair)]
    if value is not spec and (hasattr(value, "shape") or value != spec):
        raise ValueError(f"it has {spec!r}, not {value!r}.")
    return []


class Function:
    """What `tf.function` returns. A call adds the nodes of the Python function to the default graph."""

    def __init__(
        self, python_function: Callable[..., Any], input_signature: Sequence[Any] | None = None
    ) -> None:
        if inspect.isroutine(python_function):
            update_wrapper(self, python_function)
        self.python_function, self.input_signature = python_function, input_signature
        self._traces: dict[Hashable, ConcreteFunction] = {}

    def __get__(self, instance: object, owner: type | None = None) -> "Function":
        if instance is None:
            return self
        return Function(self.python_function.__get__(instance, owner), self.input_signature)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        _require_graph_block(getattr(self, "__name__", "function"))
        if self.input_signature is not None:
            bound = inspect.signature(self.python_function).bind(*args, **kwargs)
            bound.apply_defaults()
            tensors = map(_as_tensors, self.input_signature, bound.args)
            args, kwargs = (*tensors, *bound.args[len(self.input_signature) :]), bound.kwargs
        return nest.map_structure(_as_result, self.python_function(*args, **kwargs))

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        args, kwargs = _by_position(self.python_function, args, kwargs)
        if self.input_signature is not None:
            for specs, given in zip(self.input_signature, args, strict=False):
                for spec, one in zip(nest.flatten(specs), nest.flatten(_as_specs(given, "")), strict=False):
                    if isinstance(one, TensorSpec):
                        _require_fit(spec, one)
            args = (*self.input_signature, *args[len(self.input_signature) :])
        key = _trace_key(_as_specs((args, kwargs), ""))
        if key not in self._traces:
            self._traces[key] = trace(
                self.python_function, args, kwargs, getattr(self, "__name__", "function")
            )
        return self._traces[key]


def _trace_key(signature: Any) -> Hashable:
    """Calls of equal keys share a trace. A value that cannot be hashed is equal to no other."""
    leaves = [(type(one), one if isinstance(one, Hashable) else object()) for one in nest.flatten(signature)]
    return repr(nest.map_structure(lambda _: None, signature)), *leaves


def _as_tensors(specs: Any, value: Any) -> Any:
    leaves = nest.flatten(specs)
    try:
        pairs = zip(_given_for(specs, value), leaves, strict=True)
        tensors = [convert_to_tensor(one, spec.dtype) for one, spec in pairs]
    except ValueError as error:
        raise TypeError(f"An argument does not fit the input_signature: {error}") from None
    for spec, tensor in zip(leaves, tensors, strict=True):
        _require_fit(spec, tensor)
    return nest.pack_sequence_as(specs, tensors)


def _require_fit(spec: TensorSpec, given: TensorSpec | Tensor) -> None:
    if not spec.is_compatible_with(given):
        raise TypeError(f"{given!r} does not fit {spec!r} of the input_signature.")


def _by_position(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Turns keyword arguments into positional ones, up to the first parameter that is not given."""
    bound = inspect.signature(function).bind_partial(*args, **kwargs)
    return bound.args, bound.kwargs


def _as_result(value: Any) -> Any:
    return value if value is None or isinstance(value, Operation) else convert_to_tensor(value)


def function(
    func: Callable[..., Any] | None = None, input_signature: Sequence[Any] | None = None, **options: object
) -> Any:
    """The other options, such as `jit_compile`, have no effect."""
    return (
        partial(Function, input_signature=input_signature)
        if func is None
        else Function(func, input_signature)
    )


def wrap_function(
    fn: Callable[..., Any], signature: Sequence[Any], name: str | None = None
) -> ConcreteFunction:
    return trace(fn, tuple(signature), {}, name or "wrapped_function")


def function_from_graph_def(graph_def: GraphDef, inputs: Any, outputs: Any) -> ConcreteFunction:
    return wrap_function(lambda: import_graph_def(graph_def, name=""), []).prune(inputs, outputs)


def trace(
    python_function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], name: str
) -> ConcreteFunction:
    """Calls the function on a placeholder for each spec, tensor or array, named after its parameter."""
    parameters = inspect.signature(python_function).parameters.values()
    keywords = [one.name for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]
    args, kwargs = _by_position(python_function, args, kwargs)
    keywords += [f"args_{position}" for position in range(len(keywords), len(args))]
    signature = tuple(map(_as_specs, args, keywords)), {key: _as_specs(kwargs[key], key) for key in kwargs}
    graph = graph_of_call(python_function, signature, name)
    return ConcreteFunction(name, lambda: graph, signature, keywords)


def graph_of_call(python_function: Callable[..., Any], signature: Any, name: str) -> FuncGraph:
    graph = FuncGraph(name)

    def argument(spec: Any) -> Any:
        if not isinstance(spec, TensorSpec):
            return spec
        node_name = re.sub(r"[^A-Za-z0-9_./>-]|^[_/>-]+", "_", spec.name or "").lstrip("_")
        graph.inputs.append(placeholder(spec.dtype, spec.shape, node_name or None))
        return graph.inputs[-1]

    def result(value: Any) -> Any:
        if value is None or isinstance(value, Operation):
            return None
        graph.outputs.append(identity(value))
        return graph.outputs[-1]

    with graph.as_default():
        args, kwargs = nest.map_structure(argument, signature)
        graph.structured_outputs = nest.map_structure(result, python_function(*args, **kwargs))
    graph.structured_input_signature = signature
    return graph


def copy_into_default(
    source: Graph, inputs: Iterable[Tensor], values: Iterable[Tensor], outputs: Iterable[Tensor], scope: str
) -> list[Any]:
    """Copies a graph that reads `values` for `inputs`, with its variables. Returns the outputs' copies."""
    target, options = get_default_graph(), ImportGraphDefOptions(prefix=scope, skip_mapped_nodes=True)
    options.input_map = {one.name: value for one, value in zip(inputs, values, strict=True)}
    options.uniquify_names, options.return_tensors = True, [one.name for one in outputs]
    own = set(target.signatures)
    results = import_into(target, source, options, renames_functions=True).return_tensors
    for name in target.signatures.keys() - own:  # A call brings no signatures.
        del target.signatures[name]
    return results


def prune(graph: Graph, feeds: Any, fetches: Any, name: str | None = None) -> ConcreteFunction:
    """Gives the part of a graph between some tensors, or their names, as a function."""
    from graphcore.transforms.cutting import cut

    def tensor_name(named: Any) -> str:
        return graph.as_graph_element(named, allow_operation=False).name

    inputs, outputs = (nest.map_structure(tensor_name, named) for named in (nest.flatten(feeds), fetches))
    part = cut(graph, inputs, [*nest.flatten(outputs), *inputs])
    # A placeholder has one output, so `cut` renames any other tensor that it stands for.
    moved = {name: f"{name.replace(':', '_')}:0" for name in inputs if not name.endswith(":0")}
    inputs, outputs = nest.map_structure(lambda name: moved.get(name, name), (inputs, outputs))
    return _with_ends(part, name or "pruned", inputs, outputs)


def _with_ends(graph: Graph, name: str, inputs: list[str], outputs: Any) -> ConcreteFunction:
    body = FuncGraph._copy_of(graph, name)
    body.inputs = list(map(body.get_tensor_by_name, inputs))
    body.structured_outputs = nest.map_structure(body.get_tensor_by_name, outputs)
    body.outputs = nest.flatten(body.structured_outputs)
    body.structured_input_signature = tuple(map(TensorSpec.from_tensor, body.inputs)), {}
    keywords = [one.op.name for one in body.inputs]
    return ConcreteFunction(name, lambda: body, body.structured_input_signature, keywords)


def _as_specs(argument: Any, name: str) -> Any:
    def spec(value: Any) -> Any:
        if not (hasattr(value, "shape") and hasattr(value, "dtype")):
            return value
        return TensorSpec(value.shape, value.dtype, (isinstance(value, TensorSpec) and value.name) or name)

    return nest.map_structure(spec, argument)


def _require_graph_block(name: str) -> None:
    if not _default_graphs.items:
        raise NotImplementedError(
            f"graphcore does not run graphs, so it cannot call {name!r} for its values. A call inside "
            "another function, or in a Graph.as_default block, adds the function's nodes."
        )

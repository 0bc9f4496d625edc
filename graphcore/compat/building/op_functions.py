"""The function for an op, made from its definition."""

import keyword
from collections import namedtuple
from contextlib import ExitStack
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from graphcore._core.ops.registry import op_definition
from graphcore._core.views.dtype import DType, as_dtype
from graphcore._core.views.elements import Operation, Tensor
from graphcore.compat.attr_values import decode_attr
from graphcore.compat.building.attrs import encode_attr
from graphcore.compat.building.conversion import as_tensor, graph_of
from graphcore.compat.building.nodes import add_node
from graphcore.graph import Graph
from graphcore.messages import AttrValue, OpDef

if TYPE_CHECKING:
    import inspect

# Where TensorFlow's Python functions do not use the names or the defaults in the op's definition.
_RENAMED = {
    "ExpandDims": {"dim": "axis"},
    "Select": {"t": "x", "e": "y"},
    "Split": {"split_dim": "axis"},
    "SplitV": {"split_dim": "axis"},
    "Squeeze": {"squeeze_dims": "axis"},
    "Where": {"input": "condition"},
} | {
    op: {"reduction_indices": "axis"}
    for op in ("All", "Any", "EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum")
}
_OWN_DEFAULTS = {"SdcaOptimizer": {"adaptative": True}, "SdcaOptimizerV2": {"adaptive": True}}


class OpFunction:
    """Adds a node, given its inputs, the attrs that those do not decide, and perhaps a name, all by keyword.

    It returns a tensor, a list of tensors, a named tuple of those, or else the operation.
    """

    def __init__(self, op_def: OpDef) -> None:
        self.__name__: str = op_def.name
        self._op_def = op_def
        self._declared = {attr.name: attr for attr in op_def.attr}
        decided = {
            name for arg in op_def.input_arg for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)
        }
        free = [attr for attr in op_def.attr if attr.name not in decided]
        self._inputs = {self._parameter(arg.name): arg for arg in op_def.input_arg}
        self._attrs = {self._parameter(attr.name): attr for attr in free}
        self._optional = [key for key, attr in self._attrs.items() if attr.HasField("default_value")]
        self._own_defaults = _OWN_DEFAULTS.get(op_def.name, {})
        self._required = [key for key in (*self._inputs, *self._attrs) if key not in self._optional]
        if len(op_def.output_arg) > 1:
            fields = [arg.name for arg in op_def.output_arg]
            self._results: Any = namedtuple(op_def.name.replace(">", "_"), fields, rename=True)  # type: ignore[misc]

    def _parameter(self, name: str) -> str:
        name = _RENAMED.get(self.__name__, {}).get(name, name)
        return f"{name}_" if keyword.iskeyword(name) or name == "name" else name

    @property
    def __signature__(self) -> "inspect.Signature":
        from inspect import Parameter, Signature

        defaults: dict[str, object] = dict.fromkeys(self._required, Parameter.empty)
        defaults |= {key: decode_attr(self._attrs[key].default_value) for key in self._optional}
        defaults |= self._own_defaults
        return Signature(
            [Parameter(key, Parameter.KEYWORD_ONLY, default=value) for key, value in defaults.items()]
            + [Parameter("name", Parameter.KEYWORD_ONLY, default=None)]
        )

    def __repr__(self) -> str:
        return f"<op function {self.__name__}{self.__signature__}>"

    def __call__(self, /, *positional: object, name: str | None = None, **arguments: Any) -> Any:
        self._check_parameters(positional, arguments)
        graph = graph_of([arguments[key] for key in self._inputs])
        if 0 < self._op_def.deprecation.version <= graph._versions[0]:
            version = self._op_def.deprecation.version
            raise NotImplementedError(f"The op {self.__name__} was removed in GraphDef version {version}.")
        arguments |= {key: value for key, value in self._own_defaults.items() if arguments.get(key) is None}
        attrs = {
            attr.name: self._encoded(key, attr, arguments[key])
            for key, attr in self._attrs.items()
            if arguments.get(key) is not None or key not in self._optional
        }
        with graph._transaction(), ExitStack() as blocks:
            scope = blocks.enter_context(graph.name_scope(name or self.__name__))
            inputs, references = [], []
            for key, arg in self._inputs.items():
                tensors = self._converted(graph, key, arg, arguments[key], attrs)
                self._settle_attrs(key, arg, tensors, attrs)
                inputs += tensors
                references += tensors[:1] if arg.is_ref else []
            for tensor in references:
                blocks.enter_context(graph.colocate_with(tensor))
            return self._returned(add_node(graph, self.__name__, scope, inputs, attrs))

    def _check_parameters(self, positional: tuple[object, ...], arguments: dict[str, Any]) -> None:
        if positional:
            fault = "takes its arguments by keyword"
        elif unknown := [key for key in arguments if key not in self._inputs and key not in self._attrs]:
            fault = f"has no parameter {unknown[0]!r}"
        elif missing := [key for key in self._required if key not in arguments]:
            fault = f"needs {missing[0]!r}"
        else:
            return
        parameters = ", ".join([*self._required, *self._optional, "name"])
        raise TypeError(f"{self.__name__} {fault}. Its parameters are {parameters}.")

    def _encoded(self, key: str, declared: Any, value: object) -> AttrValue:
        try:
            return encode_attr(declared, value)
        except (TypeError, ValueError) as error:
            raise self._restated(key, error) from None

    def _restated(self, key: str, error: Exception) -> Exception:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        return kind(f"{key!r} of {self.__name__}: {error}")

    def _converted(
        self, graph: Graph, key: str, arg: Any, value: Any, attrs: dict[str, AttrValue]
    ) -> list[Tensor]:
        """An argument's tensors. Plain values become constants of the dtype that is settled so far."""
        is_list = bool(arg.number_attr or arg.type_list_attr)
        if isinstance(value, Tensor) and not is_list:
            return [value]
        number = attrs[arg.type_attr].type if arg.type_attr in attrs else arg.type
        dtype, default = as_dtype(number) if number else None, self._default_dtype(arg)
        try:
            if not is_list:
                allowed = self._declared[arg.type_attr].allowed_values.list.type if default else ()
                if dtype is None and allowed:
                    # TensorFlow leaves this constant in the graph even where it proves of no use.
                    natural = as_tensor(graph, value, arg.name)
                    if natural.dtype.as_datatype_enum in allowed:
                        return [natural]
                return [as_tensor(graph, value, arg.name, dtype, default)]
            if not isinstance(value, list | tuple):
                raise TypeError(f"expected a list of tensors, not {value!r}")
            if dtype is None and arg.number_attr:
                dtype = next((item.dtype.base_dtype for item in value if isinstance(item, Tensor)), None)
            return [as_tensor(graph, item, f"{arg.name}_{i}", dtype, default) for i, item in enumerate(value)]
        except (TypeError, ValueError) as error:
            raise self._restated(key, error) from None

    def _default_dtype(self, arg: Any) -> DType | None:
        number = self._declared[arg.type_attr].default_value.type if arg.type_attr else 0
        return as_dtype(number) if number else None

    def _settle_attrs(self, key: str, arg: Any, tensors: list[Tensor], attrs: dict[str, AttrValue]) -> None:
        """Fills in the attrs that an argument decides, or holds it against those that an earlier one did."""
        if arg.number_attr:
            attrs.setdefault(arg.number_attr, AttrValue(i=len(tensors)))
            count = attrs[arg.number_attr].i
            if count != len(tensors):
                raise self._restated(key, ValueError(f"expected {count} tensors, not {len(tensors)}"))
        if type_attr := arg.type_list_attr or (arg.type_attr if tensors else ""):
            if type_attr not in attrs:
                found = [tensor.dtype for tensor in tensors] if arg.type_list_attr else tensors[0].dtype
                attrs[type_attr] = self._encoded(key, self._declared[type_attr], found)
            settled = attrs[type_attr]
            wanted = settled.list.type if arg.type_list_attr else [settled.type] * len(tensors)
        else:
            wanted = [arg.type] * len(tensors)
        if len(wanted) != len(tensors):
            raise self._restated(key, TypeError(f"expected {len(wanted)} tensors, not {len(tensors)}"))
        for tensor, dtype in zip(tensors, map(as_dtype, wanted), strict=True):
            dtype = dtype._as_ref if arg.is_ref else dtype
            if not dtype.is_compatible_with(tensor.dtype):
                fault = f"expected {dtype.name}, but {tensor.name!r} is {tensor.dtype.name}"
                raise self._restated(key, TypeError(fault))

    def _returned(self, op: Operation) -> Any:
        outputs = iter(op.outputs)
        results: list[Tensor | list[Tensor]] = []
        for arg in self._op_def.output_arg:
            if arg.number_attr:
                results.append(list(islice(outputs, op.get_attr(arg.number_attr))))
            elif arg.type_list_attr:
                results.append(list(islice(outputs, len(op.get_attr(arg.type_list_attr)))))
            else:
                results.append(next(outputs))
        if len(results) > 1:
            return self._results(*results)
        # A stateful node is of use even with an empty list of outputs.
        return op if not results or (results == [[]] and self._op_def.is_stateful) else results[0]


@cache
def op_function(name: str) -> OpFunction:
    """KeyError unless the op is registered."""
    definition = op_definition(name)
    if definition is None:
        raise KeyError(name)
    return OpFunction(OpDef.FromString(definition))

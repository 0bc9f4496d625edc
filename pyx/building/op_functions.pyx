"""The function for an op, made from its definition."""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport text_of, text_span
from graphcore._core.building.attrs cimport encode_attr, number_value
from graphcore._core.building.conversion cimport as_tensor, graph_of
from graphcore._core.building.nodes cimport add_node
from graphcore._core.importer.workspace cimport Transaction
from graphcore._core.ops.catalog cimport Catalog
from graphcore._core.ops.definition cimport REGISTERED, Arg, Op
from graphcore._core.views.attr_values cimport attr_value
from graphcore._core.views.dtype cimport DType, dtype_of
from graphcore._core.views.elements cimport Operation, Tensor, row_of
from graphcore._core.views.scopes cimport NameScope, ScopedGraph
from graphcore._core.wire.attrs cimport INT_KIND
from graphcore._core.wire.fields cimport DT_REF, base_dtype

import keyword
from collections import namedtuple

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


cdef Catalog definitions = Catalog()
cdef dict functions = {}  # by op name


@cython.final
cdef class OpFunction:
    """Adds a node, given its inputs, the attrs that those do not decide, and perhaps a name, all by keyword.

    It returns a tensor, a list of tensors, a named tuple of those, or else the operation.
    """

    cdef const Op* op
    cdef readonly str __name__
    cdef list attr_names  # of all that the op declares
    cdef list input_keys
    cdef dict free_attrs  # The index of each attr that no input decides, by its parameter.
    cdef list required, optional
    cdef frozenset parameters
    cdef dict own_defaults
    cdef object results  # a named tuple, if the op has several

    def __cinit__(self, str name not None):
        op = self.op = definitions.find_op(text_span(name))
        if op.origin != REGISTERED:
            raise KeyError(name)
        self.__name__, self.own_defaults, decided = name, _OWN_DEFAULTS.get(name, {}), set()
        self.attr_names = [text_of(op.attrs[i].name) for i in range(op.num_attrs)]
        self.input_keys = [self.parameter(text_of(op.inputs[i].name)) for i in range(op.num_inputs)]
        for i in range(op.num_inputs):
            decided |= {op.inputs[i].type_attr, op.inputs[i].number_attr, op.inputs[i].type_list_attr}
        free = {self.parameter(key): at for at, key in enumerate(self.attr_names) if at not in decided}
        self.free_attrs = free
        self.optional = [key for key, at in free.items() if op.attrs[<int>at].default_value != ABSENT]
        self.required = [key for key in (*self.input_keys, *self.free_attrs) if key not in self.optional]
        self.parameters = frozenset(self.required + self.optional)
        if op.num_outputs > 1:
            fields = [text_of(op.outputs[i].name) for i in range(op.num_outputs)]
            self.results = namedtuple(name.replace(">", "_"), fields, rename=True)

    cdef str parameter(self, str name):
        name = _RENAMED.get(self.__name__, {}).get(name, name)
        return f"{name}_" if keyword.iskeyword(name) or name == "name" else name

    @property
    def __signature__(self):
        from inspect import Parameter, Signature

        defaults = dict.fromkeys(self.required, Parameter.empty)
        for key in self.optional:
            declared = &self.op.attrs[<int>self.free_attrs[key]]
            defaults[key] = attr_value(definitions.attrs, declared.default_value)
        defaults |= self.own_defaults | {"name": None}
        return Signature([Parameter(key, Parameter.KEYWORD_ONLY, default=defaults[key]) for key in defaults])

    def __repr__(self):
        return f"<op function {self.__name__}{self.__signature__}>"

    def __reduce__(self):
        return op_function, (self.__name__,)

    def __call__(self, /, *positional, name=None, **arguments):
        self.check_parameters(positional, arguments)
        graph, attrs = graph_of([arguments[key] for key in self.input_keys]), {}
        if 0 < self.op.removed_in <= graph.module.versions.producer:
            version = self.op.removed_in
            raise NotImplementedError(f"The op {self.__name__} was removed in GraphDef version {version}.")
        for key, at in self.free_attrs.items():
            value = arguments.get(key)
            value = self.own_defaults.get(key) if value is None else value
            if value is not None or self.op.attrs[<int>at].default_value == ABSENT:
                attrs[self.attr_names[at]] = self.encoded(key, at, value)
        scope = NameScope(graph, name or self.__name__)
        with Transaction(graph):
            node_name = scope.enter()
            try:
                return self.returned(self.add(graph, node_name, arguments, attrs))
            finally:
                scope.leave()

    cdef Operation add(self, ScopedGraph graph, str name, dict arguments, dict attrs):
        inputs, blocks, settled = [], [], {}  # The last has the value of each attr that inputs have decided.
        for i in range(self.op.num_inputs):
            key, arg = self.input_keys[i], &self.op.inputs[i]
            try:
                tensors = self.converted(graph, arg, arguments[key], settled)
                self.settle_attrs(arg, tensors, settled, attrs)
            except (TypeError, ValueError) as error:
                raise self.restated(key, error) from None
            inputs += tensors
            if arg.is_ref and tensors:
                blocks.append(graph.colocate_with(tensors[0]))
        for block in blocks:
            block.__enter__()
        try:
            return add_node(graph, self.__name__, name, inputs, attrs)
        finally:
            for block in reversed(blocks):
                block.__exit__(None, None, None)

    cdef int check_parameters(self, tuple positional, dict arguments) except -1:
        fault = None
        for key in reversed(self.required):
            fault = fault if key in arguments else f"needs {key!r}"
        for key in arguments:
            if key not in self.parameters:
                fault = f"has no parameter {key!r}"
                break
        if positional or fault:
            fault = "takes its arguments by keyword" if positional else fault
            parameters = ", ".join([*self.required, *self.optional, "name"])
            raise TypeError(f"{self.__name__} {fault}. Its parameters are {parameters}.")
        return 0

    cdef bytes encoded(self, str key, int32_t attr, value):
        try:
            return encode_attr(definitions.attrs, &self.op.attrs[attr], value)
        except (TypeError, ValueError) as error:
            raise self.restated(key, error) from None

    cdef object restated(self, str key, error):
        kind = TypeError if isinstance(error, TypeError) else ValueError
        return kind(f"{key!r} of {self.__name__}: {error}")

    cdef list converted(self, ScopedGraph graph, const Arg* arg, value, dict settled):
        """Gives an argument's tensors. Plain values become constants of the dtype that is settled so far."""
        cdef bint is_list = arg.number_attr != ABSENT or arg.type_list_attr != ABSENT
        cdef DType default = None
        if isinstance(value, Tensor) and not is_list:
            return [value]
        name = text_of(arg.name)
        dtype = settled.get(arg.type_attr, dtype_of(arg.dtype) if arg.dtype else None)
        if arg.type_attr != ABSENT and self.op.attrs[arg.type_attr].default_value != ABSENT:
            default = attr_value(definitions.attrs, self.op.attrs[arg.type_attr].default_value) or None
        if not is_list:
            if dtype is None and default is not None and self.op.attrs[arg.type_attr].allowed != ABSENT:
                allowed = attr_value(definitions.attrs, self.op.attrs[arg.type_attr].allowed)
                # TensorFlow leaves this constant in the graph even where it proves of no use.
                natural = as_tensor(graph, value, name) if allowed else None
                if allowed and natural.dtype in allowed:
                    return [natural]
            return [as_tensor(graph, value, name, dtype, default)]
        if not isinstance(value, (list, tuple)):
            raise TypeError(f"expected a list of tensors, not {value!r}")
        for item in value if dtype is None and arg.number_attr != ABSENT else ():
            if isinstance(item, Tensor):
                dtype = item.dtype.base_dtype
                break
        return [
            item if isinstance(item, Tensor) else as_tensor(graph, item, f"{name}_{i}", dtype, default)
            for i, item in enumerate(value)
        ]

    cdef int settle_attrs(self, const Arg* arg, list tensors, dict settled, dict attrs) except -1:
        """Fills in the attrs that an argument decides, or holds it against those that an earlier one did."""
        cdef Tensor tensor
        cdef int wanted = arg.dtype
        if arg.number_attr != ABSENT:
            if settled.setdefault(arg.number_attr, len(tensors)) != len(tensors):
                raise ValueError(f"expected {settled[arg.number_attr]} tensors, not {len(tensors)}")
            attrs[self.attr_names[arg.number_attr]] = number_value(INT_KIND, len(tensors))
        cdef bint is_mixed = arg.type_list_attr != ABSENT
        type_attr = arg.type_list_attr if is_mixed else arg.type_attr if tensors else <int32_t>ABSENT
        if type_attr != ABSENT and type_attr not in settled:
            dtypes = [dtype_of(base_dtype(tensor.dtype_number())) for tensor in tensors]
            value = settled[type_attr] = dtypes if is_mixed else dtypes[0]
            encoded = encode_attr(definitions.attrs, &self.op.attrs[type_attr], value)
            attrs[self.attr_names[type_attr]] = encoded
        if is_mixed and len(settled[type_attr]) != len(tensors):
            raise TypeError(f"expected {len(settled[type_attr])} tensors, not {len(tensors)}")
        for i, tensor in enumerate(tensors):
            if type_attr != ABSENT:
                wanted = (<DType>(settled[type_attr][i] if is_mixed else settled[type_attr])).as_datatype_enum
            if tensor.dtype_number() != wanted + DT_REF and (arg.is_ref or tensor.dtype_number() != wanted):
                expected = dtype_of(wanted + DT_REF * arg.is_ref).name
                raise TypeError(f"expected {expected}, but {tensor.name!r} is {tensor.dtype.name}")
        return 0

    cdef object returned(self, Operation op):
        cdef Py_ssize_t start = 0
        cdef list outputs = op.outputs, results = []
        signature = row_of(op).signature
        for i in range(signature.op.num_outputs):
            arg = &signature.op.outputs[i]
            length = op.graph.catalog.arg_length(signature, arg)
            is_single = arg.number_attr == ABSENT and arg.type_list_attr == ABSENT
            results.append(outputs[start] if is_single else outputs[start:start + length])
            start += length
        if len(results) > 1:
            return self.results(*results)
        # A stateful node is of use even with an empty list of outputs.
        return op if not results or (not outputs and self.op.is_stateful) else results[0]


def op_function(name):
    """KeyError unless the op is registered."""
    return functions.get(name) or functions.setdefault(name, OpFunction(name))

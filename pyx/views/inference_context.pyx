"""What a shape rule written in Python sees of its node."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from graphcore._core.base.span cimport Span, bytes_of, bytes_span, text_span
from graphcore._core.dims.dim cimport value
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.frame cimport Frame, Value
from graphcore._core.infer.rulebook cimport register_user_rule
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ops.attr_checks cimport check_attr
from graphcore._core.ops.definition cimport Op, decode_op
from graphcore._core.ops.registry cimport add_registered
from graphcore._core.views.attr_values cimport attr_value
from graphcore._core.views.dtype cimport dtype_of
from graphcore._core.views.shape_arithmetic cimport ShapeArithmetic, ShapeHandle
from graphcore._core.wire.attrs cimport NO_KIND, AttrTable, describe_kind
from graphcore._core.wire.fields cimport DT_DOUBLE, DT_FLOAT, DT_STRING

import numpy

from graphcore._core.importer.importer import Importer
from graphcore.compat.lone_nodes import lone_node_graph, parse_shape_spec


@cython.final
cdef class InferenceContext(ShapeArithmetic):
    """One node's inputs, attrs and outputs. A rule refuses its node by raising ValueError.

    A rule is given its context. To try one out, make a context from a NodeDef and a spec for each
    input: "[1,?,3]", or "?" for an unknown rank. Dimensions with one label, as in "?1", are one handle.
    """

    cdef Frame* frame
    cdef int32_t node
    cdef Workspace own_graph  # these two if it was made from specs
    cdef list given_tensors

    def __init__(self, node_def, input_shapes, int32_t num_outputs=1, input_tensors=None):
        specs = [parse_shape_spec(spec) for spec in input_shapes]
        tensors = [] if input_tensors is None else list(input_tensors)
        if len(tensors) > len(specs):
            raise ValueError(f"there are {len(tensors)} input tensors for {len(specs)} inputs")
        tensors += [None] * (len(specs) - len(tensors))
        graph_def, tensors_read = lone_node_graph(node_def, tensors, num_outputs)
        graph = Workspace()
        importer = Importer(graph)
        importer.lenient, importer.validate_colocation_constraints = True, False
        with graph._transaction():
            importer.run(graph_def, tensors_read=tensors_read)
        if graph.ir.nodes[len(specs)].num_outputs != num_outputs:
            raise ValueError(f"a node cannot have {num_outputs} outputs")
        if self.frame != NULL:
            raise RuntimeError("the context has its node already")
        self.own_graph, self.given_tensors = graph, tensors
        self.context, self.frame, self.node = graph.refiner.context, &graph.refiner.graph, len(specs)
        labelled = {}
        for index, spec in enumerate(specs):
            self.live().input_value(index)  # while the input still has its tensor's shape
            if spec is None:
                shape = self.create_unknown_shape()
            else:
                shape = self.create_shape([
                    labelled.setdefault(dim, self.create_unknown_dim()) if isinstance(dim, str) else dim
                    for dim in spec
                ])
            graph.refiner.facts[index].shape = self.shape_id(shape)

    cdef Context live(self):
        context = ShapeArithmetic.live(self)
        context.move_to(self.frame, self.node)  # a refusal while folding leaves it elsewhere
        return context

    @property
    def node_name(self):
        """Empty in a context made from specs."""
        self.live()
        return "" if self.own_graph is not None else (<IrGraph>self.frame.ir).node_name(self.node)

    @property
    def num_inputs(self):
        return self.live().num_inputs

    @property
    def num_outputs(self):
        return self.live().num_outputs

    def input(self, int64_t index):
        return self.shape_handle(self.live().input(index))

    def output(self, int64_t index):
        """Of unknown rank, until it is set."""
        return self.shape_handle(self.live().output(index))

    def set_output(self, int64_t index, shape):
        self.live().set_output(index, self.shape_id(shape))

    def input_tensor(self, int64_t index):
        """The input's value as an array, or None if it is not known."""
        seen = self.live().input_value(index)
        if self.given_tensors is not None:
            return self.given_tensors[index]
        return array_of(self.live(), seen) if seen.complete else None

    def shape_from_input(self, int64_t index):
        """The shape that a vector spells out, as far as it is known."""
        return self.shape_handle(self.live().shape_from(index))

    def dim_from_input(self, int64_t index):
        """The size that a scalar holds."""
        return self.dim_handle(self.live().size_from(index))

    def input_handle_data(self, int64_t index):
        """The (dtype, shape) pairs behind a resource or variant."""
        context = self.live()
        handle = context.input_handle(index)
        pairs = []
        for i in range(context.handle_length(handle)):
            dtype, shape = self.live().handle_dtype(handle, i), context.handle_shape(handle, i)
            pairs.append((dtype_of(dtype), self.shape_handle(shape)))
        return pairs

    def set_output_handle_data(self, int64_t index, pairs):
        cdef list items = [(int(dtype.as_datatype_enum), shape) for dtype, shape in pairs]
        context = self.live()
        handle = context.new_handle(len(items))
        for i in range(len(items)):
            context.set_handle_item(handle, i, items[i][0], self.shape_id(items[i][1]))
        context.set_handle(index, handle)

    def attr_shape(self, str name not None):
        """A shape attr as a handle."""
        encoded = name.encode()
        return self.shape_handle(self.live().attr_shape(encoded))

    def get_attr(self, str name not None, str attr_type=None):
        """As `Operation.get_attr` gives it. `attr_type` is spelled as in an OpDef: "int", "list(type)"."""
        context = self.live()
        attr = context.own_attr(text_span(name))
        kind, is_list = attr.kind, attr.is_list
        found = describe_kind(kind, is_list)
        if attr_type not in (None, found) and not (kind == NO_KIND and attr_type.startswith("list(")):
            raise ValueError(f"attr {name!r} must be of type {attr_type}, but holds {found}")
        return attr_value(context.catalog.attrs, attr - context.catalog.attrs.rows.items)


cdef object array_of(Context c, const Value* seen):
    cdef double real
    dtype, items = seen.dtype, []
    sizes = [value(c.at(seen.shape, axis)) for axis in range(c.rank(seen.shape))]
    for i in range(seen.count):
        if dtype == DT_STRING:
            items.append(bytes_of((<const Span*>seen.items[i])[0]))
        elif dtype == DT_FLOAT or dtype == DT_DOUBLE:
            memcpy(&real, &seen.items[i], sizeof(real))
            items.append(real)
        else:
            items.append(seen.items[i])
    if dtype == DT_STRING:
        return numpy.array(items, object).reshape(sizes)
    return numpy.array(items).astype(dtype_of(dtype).as_numpy_dtype).reshape(sizes)


@cython.final
cdef class UserRule:
    cdef object shape_fn

    def __call__(self, Context context not None):
        view = <InferenceContext>InferenceContext.__new__(InferenceContext)
        view.context, view.frame, view.node = context, context.frame, context.node
        try:
            if isinstance(self.shape_fn(view), ShapeHandle):
                raise TypeError("a rule gives its shapes to set_output; it does not return them")
        except MemoryError:
            raise
        except ValueError as error:
            raise ValueError(str(error)) from error
        except Exception as error:
            raise ValueError(f"its shape rule raised {type(error).__name__}: {error}") from error
        finally:
            view.live()
            view.context = None


def add_op(bytes definition not None, shape_fn):
    """Registers a serialised OpDef, with a rule or None."""
    cdef Op op
    table = AttrTable()
    decode_op(bytes_span(definition), table, &op)
    for i in range(op.num_attrs):
        if op.attrs[i].default_value >= 0:  # imports trust the defaults of registered ops
            check_attr(&op.attrs[i], &table.rows[op.attrs[i].default_value], table)
    rule = <UserRule>UserRule.__new__(UserRule)
    rule.shape_fn = shape_fn
    index = add_registered(definition)
    if shape_fn is not None:
        register_user_rule(index, rule)

"""Runs symbolic inference, and shows its rows to Python."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport text_of, text_span
from graphcore._core.dims.dim cimport known, value
from graphcore._core.dims.expressions cimport Expressions
from graphcore._core.dims.shapes cimport Shape, Shapes
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.infer.symbolic.call_scopes cimport CallScopes
from graphcore._core.infer.symbolic.findings cimport Place, Witness
from graphcore._core.infer.symbolic.walker cimport Walker
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.order cimport ordered
from graphcore._core.views.dtype cimport dtype_of
from graphcore._core.views.nested_names cimport NestedNames, snapshot
from graphcore._core.views.symbolic_size cimport size_view
from graphcore._core.views.walking cimport InferenceLock, new_walker
from graphcore._core.wire.scan cimport parse_input, source_name


cdef tuple named_place(Walker walker, Place place):
    cdef Body body
    if place.body == ABSENT:
        return walker.ir.node_name(place.node), None, None
    body = walker.module.bodies[place.body]
    return walker.ir.node_name(place.node), text_of(body.name), body.node_name(place.inner_node)


cdef tuple sizes_of(Shapes pool, Expressions algebra, Shape shape):
    if not pool.has_rank(shape):
        return None
    return tuple([
        value(pool.at(shape, axis)) if known(pool.at(shape, axis))
        else None if algebra is None else size_view(algebra, pool.at(shape, axis))
        for axis in range(pool.rank(shape))
    ])


cdef class ShapeRows:
    """The shape of each tensor that the graph had when it was inferred. Later edits do not reach it."""

    cdef Workspace graph
    cdef IrGraph ir  # This is a snapshot of the graph's rows.
    cdef Shapes pool
    cdef Expressions algebra
    cdef Rows[Shape] shapes  # by tensor
    cdef Rows[int32_t] nodes  # in order
    cdef NestedNames nested  # or None
    cdef Py_ssize_t count  # of tensors
    cdef readonly str _failure
    cdef readonly list _refusals
    cdef readonly list _requirements

    def __cinit__(
        self, Workspace graph not None, dict inputs not None, *, bint replace=False, bint watch=False,
        bint nested=False,
    ):
        self.graph = graph
        with InferenceLock(graph):
            self.infer(inputs, replace, watch, nested)

    cdef int infer(self, dict inputs, bint replace, bint watch, bint nested) except -1:
        ir = self.graph.ir
        walker = new_walker(self.graph, inputs)
        walker.replaces, walker.scopes = replace, CallScopes() if nested else None
        if watch:
            walker.context.algebra = Witness(walker.algebra, walker.context, walker.findings)
        with nogil:
            walker.infer_graph()
            shapes = self.shapes.extend(walker.facts.count)
            for tensor in range(walker.facts.count):
                shapes[tensor] = walker.facts[tensor].shape
            for position in range(ordered(ir)):
                self.nodes.push(ir.node_at(position))
                self.count += ir.nodes[ir.node_at(position)].num_outputs
        walker.context.algebra = self.algebra = walker.algebra
        self.pool = walker.context
        self.ir = snapshot(ir, self.graph.catalog.copy())
        if nested:
            self.nested = NestedNames(self.ir, walker.scopes)
            self.count += self.nested.num_tensors
        return self.take_findings(walker)

    cdef int take_findings(self, Walker walker) except -1:
        refusals = walker.findings.refusals[:walker.findings.num_refusals]
        self._failure = None if walker.findings.failure == ABSENT else refusals[walker.findings.failure][1]
        self._refusals = [(*named_place(walker, place), message) for place, message in refusals]
        self._requirements = []
        for i in range(walker.findings.requirements.count):
            row = walker.findings.requirements[i]
            sizes = size_view(self.algebra, row.a), size_view(self.algebra, row.b)
            self._requirements.append((*named_place(walker, row.place), sizes, row.broadcasts))
        return 0

    cdef list tensors(self, bint described, bint with_own_shapes):
        """The name of each tensor, or its whole row. The tensors inside a node come before its own."""
        cdef int32_t scope, node
        found, dtypes, ops, shapes = [], {}, {}, {}
        for outer in self.nodes:
            nodes = [] if self.nested is None else self.nested.nodes_under(outer)
            nodes.append((self.ir.node_name(outer), ABSENT, outer))
            for name, scope, node in nodes:
                ir = self.graph_of(scope)
                for port in range(ir.nodes[node].num_outputs):
                    if not described:
                        found.append(f"{name}:{port}")
                        continue
                    tensor = ir.nodes[node].first_output + port
                    dtype = ir.outputs[tensor].dtype
                    if dtype not in dtypes:
                        dtypes[dtype] = dtype_of(dtype).base_dtype.name
                    op = ir.op(node)
                    if op.id not in ops:
                        ops[op.id] = text_of(op.name)
                    shape = self.shape_at(scope, tensor, with_own_shapes)
                    shape = shapes.setdefault(shape, shape)
                    found.append((f"{name}:{port}", ops[op.id], dtypes[dtype], shape))
        return found

    cdef IrGraph graph_of(self, int32_t scope):
        return self.ir if scope == ABSENT else self.nested.bodies[scope]

    cdef tuple shape_at(self, int32_t scope, int32_t tensor, bint is_own=False):
        if scope == ABSENT and is_own:
            return sizes_of(self.graph.refiner.context, None, self.graph.refiner.facts[tensor].shape)
        if scope == ABSENT:
            return sizes_of(self.pool, self.algebra, self.shapes[tensor])
        return sizes_of(self.pool, self.algebra, self.nested.scopes.rows[scope].frame.facts[tensor].shape)

    def _listing(self, bint with_own_shapes):
        """The name, op, dtype and shape of each tensor. The graph's own shapes include the recorded ones."""
        with self.graph.lock:
            if self.graph.refiner.facts.count < self.shapes.count:
                raise RuntimeError("the import that added these tensors was undone")
            return self.tensors(True, with_own_shapes)

    def __len__(self):
        return self.count

    def __iter__(self):
        return iter(self.tensors(False, False))

    def __getitem__(self, name):
        cdef int32_t scope = ABSENT, node
        if not isinstance(name, str):
            raise KeyError(name)
        text = str.__str__(name)
        wanted = parse_input(text_span(text))
        node = self.ir.find(source_name(&wanted))
        if self.nested is not None:
            scope, node = self.nested.places.get(text_of(source_name(&wanted)), (ABSENT, node))
        ir = self.graph_of(scope)
        if node == ABSENT or not 0 <= wanted.port < ir.nodes[node].num_outputs:
            raise KeyError(name)
        return self.shape_at(scope, ir.nodes[node].first_output + wanted.port)

"""Runs symbolic inference, and shows its rows to Python."""

from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport text_of, text_span
from graphcore._core.dims.bounds cimport tighten
from graphcore._core.dims.expressions cimport Expressions
from graphcore._core.dims.formulas cimport intern_formula
from graphcore._core.dims.shapes cimport Shape, Shapes
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.infer.symbolic.findings cimport Place, Witness
from graphcore._core.infer.symbolic.walker cimport Walker
from graphcore._core.ir.functions cimport Bodies
from graphcore._core.views.symbolic_size cimport SymbolicSize, size_view


cdef Shape given_shape(Walker walker, tuple sizes) except Shape.ERROR:
    if sizes is None:
        return Shape.UNKNOWN
    shape = walker.context.new_shape(len(sizes))
    for axis, size in enumerate(sizes):
        if size is not None:
            formula = (<SymbolicSize>size).formula if isinstance(size, SymbolicSize) else int(size)
            dim = intern_formula(walker.algebra.terms, formula)
            tighten(walker.algebra.terms, dim)
            walker.context.set_dim(shape, axis, dim)
    return shape


cdef tuple named_place(Walker walker, Place place):
    if place.body == ABSENT:
        return walker.ir.node_name(place.node), None, None
    function = text_of(walker.bodies.rows[place.body].signature.op.name)
    return walker.ir.node_name(place.node), function, walker.bodies.ir.node_name(place.inner_node)


cdef class ShapeRows:
    """The shape of each tensor that the graph had when it was inferred."""

    cdef Workspace graph
    cdef Shapes pool
    cdef Expressions algebra
    cdef Rows[Shape] shapes  # by tensor
    cdef readonly str _failure
    cdef readonly list _refusals
    cdef readonly list _requirements

    def __cinit__(self, Workspace graph not None, dict inputs not None, *, bint replace, bint watch):
        self.graph = graph
        graph.hold()
        try:
            if graph._in_callback:
                raise RuntimeError("a graph cannot be inferred from a callback that it is running")
            mark = graph.catalog.mark()  # building function bodies adds to the catalog
            graph._in_callback = True
            try:
                self.infer(inputs, replace, watch)
            finally:
                graph._in_callback = False
                graph.catalog.rewind(mark)
        finally:
            graph.release()

    cdef int infer(self, dict inputs, bint replace, bint watch) except -1:
        bodies = Bodies(self.graph.catalog)
        bodies.skips_unknown_ops = True
        walker = Walker(self.graph.ir, bodies)
        walker.replaces = replace
        for name, sizes in inputs.items():
            tensor = self.graph.ir.find_tensor(text_span(name))
            if tensor == ABSENT:
                raise KeyError(name)
            walker.context.given[tensor] = given_shape(walker, sizes)
        if watch:
            walker.context.algebra = Witness(walker.algebra, walker.context, walker.findings)
        with nogil:
            walker.start(walker.ir.nodes.count)
            walker.infer_graph()
            shapes = self.shapes.extend(walker.facts.count + 1)
            for tensor in range(walker.facts.count):
                shapes[tensor] = walker.facts[tensor].shape
            self.shapes.count = walker.facts.count
        walker.context.algebra = self.algebra = walker.algebra
        self.pool = walker.context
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

    def __len__(self):
        return self.shapes.count

    def __iter__(self):
        cdef int32_t tensor
        for tensor in range(self.shapes.count):
            self.graph.wait()
            if tensor >= self.graph.ir.outputs.count:
                raise RuntimeError("the import that added these tensors was undone")
            yield self.graph.ir.tensor_name(tensor)

    def __getitem__(self, name):
        cdef int32_t tensor = ABSENT
        if isinstance(name, str):
            text = str.__str__(name)
            self.graph.wait()
            tensor = self.graph.ir.find_tensor(text_span(text))
        if not 0 <= tensor < self.shapes.count:
            raise KeyError(name)
        shape = self.shapes[tensor]
        if not self.pool.has_rank(shape):
            return None
        return tuple([size_view(self.algebra, self.pool.at(shape, i)) for i in range(self.pool.rank(shape))])

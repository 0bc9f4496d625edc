"""Every tensor of a graph as plain Python values."""

from graphcore._core.base.span cimport text_of
from graphcore._core.dims.dim cimport known, value
from graphcore._core.dims.shapes cimport Shape, Shapes
from graphcore._core.importer.workspace cimport Workspace

from graphcore._core.views.dtype import as_dtype


def tensor_rows(Workspace graph not None):
    """(name, op, dtype, sizes or None) of each."""
    rows, dtypes, ir = [], {}, graph.ir
    graph.hold()
    try:
        for tensor in range(ir.outputs.count):
            output = ir.outputs[tensor]
            if output.dtype not in dtypes:
                dtypes[output.dtype] = as_dtype(output.dtype).base_dtype.name
            op = text_of(ir.nodes[output.node].signature.op.name)
            sizes = sizes_of(graph.refiner.context, graph.refiner.facts[tensor].shape)
            rows.append((ir.tensor_name(tensor), op, dtypes[output.dtype], sizes))
    finally:
        graph.release()
    return rows


cdef tuple sizes_of(Shapes pool, Shape shape):
    if not pool.has_rank(shape):
        return None
    sizes = []
    for axis in range(pool.rank(shape)):
        dim = pool.at(shape, axis)
        sizes.append(value(dim) if known(dim) else None)
    return tuple(sizes)

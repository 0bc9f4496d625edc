"""Ops that fill a shape with a value, or with copies of a tensor."""

from graphcore._core.dims.dim cimport SUBTRACT, Dim, size
from graphcore._core.dims.shapes cimport Shape, require_size
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport unknown_shapes


cdef Shape sizes_from(Context c, int index) except Shape.ERROR nogil:
    """Like `shape_from`, but a constant may not leave a size open with -1."""
    shape = c.shape_from(index)
    if not c.fully_known(shape):
        sizes = c.constant(index)
        for axis in range(sizes.count):
            require_size(size(sizes.items[axis]))
    return shape


cdef int fill(Context c) except -1 nogil:
    c.ranked_input(1, 0)
    c.set_handle(0, c.input_handle(1))
    return c.set_output(0, sizes_from(c, 0))


cdef int tile(Context c) except -1 nogil:
    tensor, multiples = c.input(0), c.shape_from(1)
    if c.has_rank(tensor):
        multiples = c.with_rank(multiples, c.rank(tensor))
    result = c.copy(multiples)
    for axis in range(c.rank(multiples)):
        c.set_dim(result, axis, c.multiply(c.dim(tensor, axis), c.at(multiples, axis)))
    return c.set_output(0, result)


cdef int broadcast_to(Context c) except -1 nogil:
    tensor, shape = c.input(0), c.copy(sizes_from(c, 1))
    if c.has_rank(shape):
        for axis in range(-c.rank(c.with_rank_at_most(tensor, c.rank(shape))), 0):
            if c.bounds(c.dim(tensor, axis)).low > 1:
                c.set_dim(shape, axis, c.merge_dims(c.dim(shape, axis), c.dim(tensor, axis)))
    return c.set_output(0, shape)


cdef int broadcast_args(Context c) except -1 nogil:
    return c.set_output(0, c.vector(c.max(c.at(c.ranked_input(0, 1), 0), c.at(c.ranked_input(1, 1), 0))))


cdef Dim differ(Context c, Dim a, Dim b) except Dim.ERROR nogil:
    """1 if they do, else 0."""
    return Dim.ZERO if a == b else c.combine(SUBTRACT, Dim.ONE, c.equal(a, b))


cdef int broadcast_gradient_args(Context c) except -1 nogil:
    """Each output lists the axes on which its shape has size 1, or none if the shapes are equal."""
    apply(c, "[?] [?] -> [?] [?]")
    if not c.symbolic:
        return 0
    cdef Shape[2] operands = [c.shape_from(0), c.shape_from(1)]
    if not c.has_rank(operands[0]) or not c.has_rank(operands[1]):
        return 0
    rank = max(c.rank(operands[0]), c.rank(operands[1]))
    unequal = Dim.ONE
    if c.rank(operands[0]) == c.rank(operands[1]):
        unequal = Dim.ZERO
        for axis in range(rank):
            unequal = c.max(unequal, differ(c, c.at(operands[0], axis), c.at(operands[1], axis)))
    for index in range(2):
        ones = size(rank)
        for axis in range(c.rank(operands[index])):
            ones = c.subtract(ones, differ(c, c.at(operands[index], axis), Dim.ONE))
        c.set_output(index, c.vector(c.multiply(ones, unequal)))
    return 0


register(fill, "Fill")
define("-> $0", "Empty")
register(tile, "Tile")
register(unknown_shapes, "TileGrad")
register(broadcast_to, "BroadcastTo")
register(broadcast_args, "BroadcastArgs")
register(broadcast_gradient_args, "BroadcastGradientArgs")

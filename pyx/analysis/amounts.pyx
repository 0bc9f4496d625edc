"""Products and sums of sizes."""

from graphcore._core.base.bits cimport multiply_overflows
from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport is_expression, known
from graphcore._core.dims.expressions cimport Expressions
from graphcore._core.dims.shapes cimport END


cdef inline int scale_by(int64_t* scale, int64_t factor) except -1:
    return fail("a count does not fit in 64 bits") if multiply_overflows(scale[0], factor, scale) else 0


cdef int multiply_by(Context c, Amount* amount, Dim dim) except -1:
    if known(dim):
        return scale_by(&amount.scale, <int64_t>dim)
    if is_expression(dim) and (<Expressions>c.algebra).terms.part_count(dim) == 1:
        part = (<Expressions>c.algebra).terms.part(dim, 0)
        scale_by(&amount.scale, part.coefficient)
        dim = part.product
    amount.size = dim if amount.size == Dim.ONE else c.multiply(amount.size, dim)
    if known(amount.size):
        scale_by(&amount.scale, <int64_t>amount.size)
        amount.size = Dim.ONE
    return 0


cdef int multiply(Context c, Amount* amount, Amount factor) except -1:
    scale_by(&amount.scale, factor.scale)
    return multiply_by(c, amount, factor.size)


cdef int multiply_by_axes(Context c, Amount* amount, Shape shape, int start=0, int stop=END) except -1:
    """A negative stop counts from the end."""
    rank = c.rank(shape)
    if rank < 0:
        return multiply_by(c, amount, c.unknown())
    for axis in range(start, rank + stop if stop < 0 else min(stop, rank)):
        if known(c.at(shape, axis)):  # Most sizes are numbers, and this saves a call for each.
            scale_by(&amount.scale, <int64_t>c.at(shape, axis))
        else:
            multiply_by(c, amount, c.at(shape, axis))
    return 0


cdef class Tally:
    cdef dict terms(self):
        scales = &self.scales
        return {<int64_t>size_in(i): scales.items[i] for i in range(scales.count) if scales.items[i]}

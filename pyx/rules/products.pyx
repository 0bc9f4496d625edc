"""Matrix products."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport value
from graphcore._core.infer.rulebook cimport register


cdef Shape matrix_product(Context c, Shape a, bint flip_a, Shape b, bint flip_b) except Shape.ERROR nogil:
    inner_a, inner_b = c.dim(a, -2 if flip_a else -1), c.dim(b, -1 if flip_b else -2)
    if c.dims_conflict(inner_a, inner_b):
        fail("the inner sizes of the product, {} and {}, must be equal", value(inner_a), value(inner_b))
    c.merge_dims(inner_a, inner_b)
    return c.matrix(c.dim(a, -1 if flip_a else -2), c.dim(b, -2 if flip_b else -1))


cdef Shape batch_of(Context c, Shape matrices) except Shape.ERROR nogil:
    return c.subshape(c.with_rank_at_least(matrices, 2), 0, -2)


cdef int matmul(Context c) except -1 nogil:
    a, b = c.ranked_input(0, 2), c.ranked_input(1, 2)
    return c.set_output(0, matrix_product(c, a, c.attr_bool("transpose_a"), b, c.attr_bool("transpose_b")))


cdef int set_batched_product(Context c, Shape batch) except -1 nogil:
    product = matrix_product(c, c.input(0), c.attr_bool("adj_x"), c.input(1), c.attr_bool("adj_y"))
    return c.set_output(0, c.concatenate(batch, product))


cdef int batch_matmul(Context c) except -1 nogil:
    return set_batched_product(c, c.merge(batch_of(c, c.input(0)), batch_of(c, c.input(1))))


cdef int broadcasting_matmul(Context c) except -1 nogil:
    return set_batched_product(c, c.broadcast(batch_of(c, c.input(0)), batch_of(c, c.input(1))))


register(matmul, "MatMul SparseMatMul RiscDot _FusedMatMul _MklFusedMatMul _MklMatMul _MklNativeFusedMatMul")
register(batch_matmul, "BatchMatMul _MklBatchMatMul")
register(broadcasting_matmul, "BatchMatMulV2 BatchMatMulV3 _MklBatchMatMulV2 _MklFusedBatchMatMulV2")

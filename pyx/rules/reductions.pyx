"""Reductions, scans and counts, and searches for the largest, the distinct or the matching elements."""

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from graphcore._core.base.faults cimport fail
from graphcore._core.base.limits cimport MAX_RANK
from graphcore._core.dims.dim cimport Dim, known, size, value
from graphcore._core.dims.shapes cimport END, Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.rules.common cimport (
    attr_size, input_with_known_rank, rank_as_size, unchanged, unknown_shapes,
)
from graphcore._core.rules.sparse cimport set_sparse_result
from graphcore._core.wire.attrs cimport Ints


cdef enum:
    FIRST_WITH_FLAT_AXES = 21  # older producers wrote the axes in tensors of any rank


cdef Shape reduced(Context c, Shape shape, const Ints* axes, bint wraps) except Shape.ERROR nogil:
    """With `wraps`, an axis past the last one starts again from the first."""
    cdef bint[MAX_RANK] chosen
    cdef Dim[MAX_RANK] dims
    cdef int kept = 0
    rank = c.rank(shape)
    if axes.count == 0:
        return shape
    c.spend(axes.count)
    memset(chosen, 0, rank * sizeof(bint))
    for i in range(axes.count):
        chosen[c.axis(axes.items[i] % rank if wraps and rank else axes.items[i], rank)] = True
    keep_dims = c.attr_bool("keep_dims")
    for axis in range(rank):
        if keep_dims or not chosen[axis]:
            dims[kept] = Dim.ONE if chosen[axis] else c.at(shape, axis)
            kept += 1
    return c.from_dims(dims, kept)


cdef Shape reduced_in_place(Context c, Shape shape) except Shape.ERROR nogil:
    """What keep_dims leaves, whichever the axes are."""
    result = c.new_shape(c.rank(shape))
    for axis in range(c.rank(shape)):
        if c.symbolic and c.at(shape, axis) == Dim.ONE:
            c.set_dim(result, axis, Dim.ONE)
    return result


cdef Shape unbroadcast(Context c, Shape shape, int32_t axes) except Shape.ERROR nogil:
    """What keep_dims leaves when the axes come from BroadcastGradientArgs.

    They are those where one operand has size 1. So each axis gets that operand's size, 1 or not.
    """
    result = reduced_in_place(c, shape)
    node, port = (<IrGraph>c.frame.ir).outputs[axes].node, (<IrGraph>c.frame.ir).port(axes)
    own = c.evaluate((<IrGraph>c.frame.ir).input_tensor(node, port))
    other = c.evaluate((<IrGraph>c.frame.ir).input_tensor(node, 1 - port))
    rank = c.rank(shape)
    if not own.known or not other.known or max(own.count, other.count) != rank:
        return result
    for back in range(1, rank + 1):
        dim = c.at(shape, rank - back)
        a = <Dim>own.items[own.count - back] if back <= own.count else Dim.ONE
        b = <Dim>other.items[other.count - back] if back <= other.count else Dim.ONE
        if dim == a or c.bounds(a).low > 1:
            c.set_dim(result, -back, dim)
        elif back > own.count or (
            (a == Dim.ONE or not c.dims_conflict(a, b)) and dim == c.broadcast_dims(a, b)
        ):
            c.set_dim(result, -back, a)
    return result


cdef int reduction(Context c) except -1 nogil:
    shape = c.input(0)
    if c.producer >= FIRST_WITH_FLAT_AXES:
        c.with_rank_at_most(c.input(1), 1)
    if not c.has_rank(shape):
        return 0
    axes = c.constant(1)
    if axes.known:
        return c.set_output(0, reduced(c, shape, axes, False))
    keep_dims = c.attr_bool("keep_dims")
    if not c.symbolic:
        return c.set_output(0, reduced_in_place(c, shape)) if keep_dims else 0
    count = value(c.num_elements(c.input(1)))
    if count == 0 or c.rank(shape) == 0:
        return c.set_output(0, shape)
    if not keep_dims:  # the op does not run with an axis named twice
        return c.set_output(0, c.new_shape(c.rank(shape) - count)) if 0 < count <= c.rank(shape) else 0
    if c.produced_by(c.source(1), "BroadcastGradientArgs"):
        return c.set_output(0, unbroadcast(c, shape, c.source(1)))
    return c.set_output(0, reduced_in_place(c, shape))


cdef int sparse_reduction(Context c) except -1 nogil:
    dense_shape = c.input_value(2)
    if not dense_shape.known or not c.constant(3).known:
        return 0
    shape = c.new_shape(dense_shape.count)
    for axis in range(dense_shape.count):
        if c.element(2, axis) != size(-1):
            c.set_dim(shape, axis, c.element(2, axis))
    return c.set_output(0, reduced(c, shape, c.constant(3), True))


cdef int index_of_extreme(Context c) except -1 nogil:
    c.ranked_input(1, 0)
    shape = c.input(0)
    if c.rank(shape) <= 1:
        return c.set_output(0, Shape.SCALAR) if c.has_rank(shape) else 0
    axis = c.constant(1)
    if not axis.known:
        return c.set_output(0, c.new_shape(c.rank(shape) - 1))
    return c.set_output(0, c.remove_dim(shape, c.item(axis, 0)))


cdef int counted_segments(Context c) except -1 nogil:
    """The ids cover the leading axes of the data, which give way to one axis of segments."""
    data, ids = c.input(0), c.input(1)
    c.ranked_input(2, 0)
    if not c.has_rank(ids):
        return 0
    c.merge_prefix(data, ids)
    return c.set_output(0, c.prepend(c.size_from(2), c.subshape(data, c.rank(ids), END)))


cdef int dense_bincount(Context c) except -1 nogil:
    values = c.with_rank_at_most(c.input(0), 2)
    c.ranked_input(1, 0)
    bins = c.size_from(1)
    if c.rank(values) != 2:
        return c.set_output(0, c.vector(bins)) if c.has_rank(values) else 0
    return c.set_output(0, c.matrix(c.at(values, 0) if known(bins) or c.symbolic else c.unknown(), bins))


cdef int sparse_bincount(Context c) except -1 nogil:
    if not c.input_value(3).known:
        return 0
    bins = c.size_from(3)
    dense_shape = c.input_value(2)
    if not dense_shape.known:
        return 0
    if dense_shape.count == 1:
        return c.set_output(0, c.vector(bins))
    if dense_shape.count != 2:
        fail("it counts in a vector or a matrix, not in a tensor of rank {}", dense_shape.count)
    rows = c.element(2, 0)
    return c.set_output(0, c.matrix(rows if value(rows) != -1 or c.symbolic else c.unknown(), bins))


cdef int histogram(Context c) except -1 nogil:
    apply(c, "? [2] [] -> [#2]")
    if c.at(c.output(0), 0) == Dim.ZERO:
        fail("a histogram needs at least one bin")
    return 0


cdef int count_dense(Context c) except -1 nogil:
    values, weights = c.input(0), c.input(1)
    if not c.fully_known(weights) or c.num_elements(weights) != Dim.ZERO:  # empty means no weights
        values = c.merge(values, weights)
    return set_sparse_result(c, c.unknown(), rank_as_size(c, values))


cdef int count_ragged(Context c) except -1 nogil:
    return set_sparse_result(c, c.unknown(), c.add(rank_as_size(c, c.input(1)), Dim.ONE))


cdef int require_elements(Dim length, int64_t count) except -1 nogil:
    if known(length) and value(length) < count:
        fail("it selects from {} elements, but needs at least {}", value(length), count)
    return 0


cdef int top_k(Context c) except -1 nogil:
    count = c.size_from(1) if c.op_is("TopKV2") else attr_size(c, "k")
    values = c.with_rank_at_least(c.input(0), 1)
    require_elements(c.dim(values, -1), value(count))
    return c.set_outputs(c.replace_dim(values, -1, count))


cdef int nth_element(Context c) except -1 nogil:
    values, position = c.with_rank_at_least(c.input(0), 1), c.size_from(1)
    if known(position):
        require_elements(c.dim(values, -1), value(c.add(position, Dim.ONE)))
    return c.set_output(0, c.remove_dim(values, -1))


cdef Dim candidate_count(Context c, Dim length, int64_t k, int64_t tile) except Dim.ERROR nogil:
    """What an approximate search keeps: whole tiles, halved for as long as the recall allows."""
    cdef int64_t shrink = 1, bins
    if not known(length):
        return c.unknown()
    if value(length) <= tile:
        return length
    whole, recall = c.attr_int("reduction_input_size_override"), c.attr_float("recall_target")
    if 0 <= whole < value(length):
        fail("its input has {} elements, more than the {} it is a part of", value(length), whole)
    if recall == 1 or k == 0:
        return length
    if k == 1:
        return size(tile)
    if not 0 < recall < 1:
        fail("its recall target must be above 0 and at most 1")
    bins = <int64_t>min(max((1.0 - k) / log(recall), <double>tile), <double>value(length), 4e18)
    tiles = c.divide_up(length, size(tile))
    while shrink <= max(whole, value(length)) // bins // 2 and shrink < value(tiles):
        shrink *= 2
    return length if shrink == 1 else c.multiply(c.divide_up(tiles, size(shrink)), size(tile))


cdef int approximate_top_k(Context c) except -1 nogil:
    values, k = c.with_rank_at_least(input_with_known_rank(c, 0), 1), c.attr_int("k")
    if not c.has_rank(values):
        return 0
    axis = c.axis(c.attr_int("reduction_dimension"), c.rank(values))
    require_elements(c.at(values, axis), k)
    count = size(k)
    if not c.attr_bool("aggregate_to_topk"):
        count = candidate_count(c, c.at(values, axis), k, 1024 if c.rank(values) == 1 else 128)
        count = c.unknown() if c.symbolic else count  # it hangs on the device
    return c.set_outputs(c.replace_dim(values, axis, count))


cdef int unique(Context c) except -1 nogil:
    apply(c, "[?] -> [?] ?")
    return c.set_output(1, c.input(0))


cdef int unique_along_axis(Context c) except -1 nogil:
    tensor, axes = c.input(0), c.constant(1)
    length = c.unknown()
    if c.has_rank(tensor):
        c.set_output(0, c.new_shape(c.rank(tensor)))
        if axes.known:
            c.ranked_input(1, 1)
            if axes.count > 1:
                fail("it takes at most one axis, not {}", axes.count)
            length = c.dim(tensor, axes.items[0]) if axes.count else c.at(c.with_rank(tensor, 1), 0)
    if c.num_outputs == 3:
        c.set_output(2, c.new_shape(1))
    return c.set_output(1, c.vector(length))


cdef int search_sorted(Context c) except -1 nogil:
    apply(c, "[?,?] [?,?]")
    return c.set_output(0, c.input(1))


register(reduction, "All Any EuclideanNorm Max Mean Min Prod Sum ReduceJoin")
register(sparse_reduction, "SparseReduceMax SparseReduceSum")
register(unknown_shapes, "SparseReduceMaxSparse SparseReduceSumSparse")
register(index_of_extreme, "ArgMax ArgMin")
register(unchanged, "Cumprod Cumsum CumulativeLogsumexp")

define("[?,S] [?] -> [?,S]", "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum")
register(counted_segments, """
    SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2 UnsortedSegmentMax UnsortedSegmentMin
    UnsortedSegmentProd UnsortedSegmentSum UnsortedSegmentJoin
""")
define("[?,S] [n] [n] -> [?,S]", "SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum")
define("[?,S] [n] [n] [] -> [#3,S]", """
    SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments SparseSegmentSumWithNumSegments
    SparseSegmentMeanGrad SparseSegmentSqrtNGrad SparseSegmentSumGrad
""")
define(
    "[?,S] [n] [n] [] -> [u,S] [u]", "SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2"
)

define("? [] -> [#1]", "Bincount")
register(dense_bincount, "DenseBincount")
register(sparse_bincount, "SparseBincount")
register(unknown_shapes, "RaggedBincount")
register(histogram, "HistogramFixedWidth")
register(count_dense, "DenseCountSparseOutput")
register(count_ragged, "RaggedCountSparseOutput")
define("[?,r] -> [n,r] [n] [r]", "SparseCountSparseOutput")

register(top_k, "TopK TopKV2")
register(approximate_top_k, "ApproxTopK")
register(nth_element, "NthElement")
define("[n,?] [n] -> [n]", "InTopK InTopKV2")
define("S -> S S", "IsotonicRegression")
register(unique, "Unique")
define("S -> [u] S [u]", "UniqueWithCounts")
register(unique_along_axis, "UniqueV2 UniqueWithCountsV2")
define("[?] [?] -> [n] [n]", "ListDiff")
register(search_sorted, "LowerBound UpperBound")

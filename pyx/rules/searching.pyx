"""Ops that find the largest, the distinct or the matching elements."""

from libc.math cimport log
from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, known, size, value
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport attr_size, input_with_known_rank


cdef int require_elements(Dim length, int64_t count) except -1 nogil:
    if known(length) and value(length) < count:
        fail("it selects from {} elements, but needs at least {}", value(length), count)
    return 0


cdef int largest(Context c, Dim count) except -1 nogil:
    values = c.with_rank_at_least(c.input(0), 1)
    require_elements(c.dim(values, -1), value(count))
    return c.set_outputs(c.replace_dim(values, -1, count))


cdef int top_k(Context c) except -1 nogil:
    return largest(c, attr_size(c, "k"))


cdef int top_k_by_input(Context c) except -1 nogil:
    return largest(c, c.size_from(1))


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


register(top_k, "TopK")
register(top_k_by_input, "TopKV2")
register(approximate_top_k, "ApproxTopK")
register(nth_element, "NthElement")
define("[n,?] [n] -> [n]", "InTopK InTopKV2")
define("S -> S S", "IsotonicRegression")
register(unique, "Unique")
define("S -> [u] S [u]", "UniqueWithCounts")
register(unique_along_axis, "UniqueV2 UniqueWithCountsV2")
define("[?] [?] -> [n] [n]", "ListDiff")
register(search_sorted, "LowerBound UpperBound")

"""Sequences, random numbers and samplers."""

from libc.math cimport ceil, fabs
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport FLOOR_DIVIDE, SUBTRACT, Dim, known, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport known_dim, scalars, unchanged, unknown_shapes
from graphcore._core.wire.fields cimport DT_FLOAT, is_integer


cdef int check_direction(bint rises, bint falls, bint steps_up, bint steps_down) except -1 nogil:
    if not steps_up and not steps_down:
        fail("a range cannot have a delta of 0")
    if (rises and steps_down) or (falls and steps_up):
        fail("the delta of a range leads away from its limit")
    return 0


cdef Dim count_steps(int64_t start, int64_t limit, int64_t delta) except Dim.ERROR nogil:
    check_direction(start < limit, start > limit, delta > 0, delta < 0)
    # Unsigned, since the distance between two int64 may not fit in one.
    cdef uint64_t distance = <uint64_t>max(start, limit) - <uint64_t>min(start, limit)
    cdef uint64_t stride = <uint64_t>delta if delta > 0 else <uint64_t>0 - <uint64_t>delta
    cdef uint64_t count = distance // stride + (distance % stride != 0)
    if count > <uint64_t>INT64_MAX:
        fail("the length of the range does not fit in 64 bits")
    return <Dim><int64_t>count


cdef Dim integer_range_length(Context c) except Dim.ERROR nogil:
    start, limit, delta = c.scalar(0), c.scalar(1), c.scalar(2)
    if known(start) and known(limit) and known(delta):
        return count_steps(value(start), value(limit), value(delta))
    if not c.symbolic or delta == Dim.ZERO:
        return c.unknown()
    # The op does not run if delta leads away from the limit, so the length needs no clamp at 0.
    if c.bounds(delta).low >= 0:
        return c.divide_up(c.combine(SUBTRACT, limit, start), delta)
    backwards = c.combine(SUBTRACT, start, limit)
    if c.bounds(delta).high <= 0:
        return c.divide_up(backwards, c.combine(SUBTRACT, Dim.ZERO, delta))
    return c.combine(SUBTRACT, Dim.ZERO, c.combine(FLOOR_DIVIDE, backwards, delta))


cdef Dim real_range_length(Context c) except Dim.ERROR nogil:
    cdef double start = 0, limit = 0, delta = 0, steps
    cdef float distance
    if not (c.real(0, 0, &start) and c.real(1, 0, &limit) and c.real(2, 0, &delta)):
        return c.unknown()
    check_direction(start < limit, start > limit, delta > 0, delta < 0)
    if c.output_dtype(0) == DT_FLOAT:  # rounding in the op's own precision decides the last element
        distance = <float>limit - <float>start
        steps = <float>(distance / <float>delta)
    else:
        steps = (limit - start) / delta
    steps = ceil(fabs(steps))
    if not steps < <double>INT64_MAX:
        fail("the length of the range is not a number that fits in 64 bits")
    return <Dim><int64_t>steps


cdef int range_(Context c) except -1 nogil:
    for index in range(3):
        c.ranked_input(index, 0)
    length = integer_range_length(c) if is_integer(c.output_dtype(0)) else real_range_length(c)
    return c.set_output(0, c.vector(length))


cdef int linspace(Context c) except -1 nogil:
    apply(c, "[] [] [] -> [#2]")
    if c.at(c.output(0), 0) == Dim.ZERO:
        fail("it needs at least one point")
    return 0


cdef int stateless_truncated_normal(Context c) except -1 nogil:
    """Its means, deviations and bounds broadcast together."""
    parameters = Shape.SCALAR
    for index in range(2, 6):
        parameters = c.broadcast(parameters, c.input(index))
    return apply(c, "? [2] -> $0")


cdef int index_shuffle(Context c) except -1 nogil:
    """Index, seed and limit are each one for all, or one for each result."""
    index, limit = c.with_rank_at_most(c.input(0), 1), c.with_rank_at_most(c.input(2), 1)
    seed = c.with_rank_at_most(c.with_rank_at_least(c.input(1), 1), 2)
    if c.has_rank(seed):
        c.with_value(known_dim(c, 1, -1), 3)
    seeds = c.subshape(seed, 0, -1)
    if c.rank(index) == 0 and c.rank(seeds) == 0 and c.rank(limit) == 0:
        return c.set_output(0, Shape.SCALAR)
    shape = index if c.rank(index) == 1 else Shape.UNKNOWN
    shape = merge_count(c, merge_count(c, shape, seeds), limit)
    return c.set_output(0, shape)


cdef Shape merge_count(Context c, Shape shape, Shape other) except Shape.ERROR nogil:
    if c.rank(other) != 1:
        return shape
    if c.conflict(shape, other) and (c.at(shape, 0) == Dim.ONE or c.at(other, 0) == Dim.ONE):
        return shape
    return c.merge(shape, other)


register(range_, "Range")
register(linspace, "LinSpace")
define("[] [] [] -> [#1,#0]", "SobolSample")

define("-> $0", "NonDeterministicInts RandomStandardNormal RandomUniform TruncatedNormal")
define("? [] [] -> $0", "RandomUniformInt")
define("? <2* -> $0", "ParameterizedTruncatedNormal")
define("? S -> [$0,S]", "RandomGamma RandomPoisson RandomPoissonV2")
define("[b,?] [] -> [b,#1]", "Multinomial")
register(unchanged, "RandomShuffle StatelessShuffle")
register(index_shuffle, "RandomIndexShuffle")

define("-> $1", "StatefulStandardNormal")
define("? [] -> $2", """
    StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform StatefulUniformFullInt
""")
define("? [] ? [] [] -> $2", "StatefulUniformInt")
define("-> $2", "StatefulRandomBinomial")
define("? [] []", "RngSkip")
define("? [] [] -> [3]", "RngReadAndSkip")

define("? [2] -> $0", """
    StatelessRandomBinomial StatelessRandomGammaV2 StatelessRandomNormal StatelessRandomPoisson
    StatelessRandomUniform StatelessRandomUniformFullInt StatelessTruncatedNormal
""")
define("? [2] [] [] -> $0", "StatelessRandomUniformInt")
register(stateless_truncated_normal, "StatelessParameterizedTruncatedNormal")
define("[b,?] [] [2] -> [b,#1]", "StatelessMultinomial")
define("? [1] [?] [] -> $0", """
    StatelessRandomGammaV3 StatelessRandomNormalV2 StatelessRandomUniformFullIntV2 StatelessRandomUniformV2
    StatelessTruncatedNormalV2
""")
define("? [1] [?] [] [] [] -> $0", "StatelessRandomUniformIntV2")
define("[2] -> [1] [2]", "StatelessRandomGetKeyCounter")
define("[2] -> [1] [2] []", "StatelessRandomGetKeyCounterAlg")
register(scalars, "StatelessRandomGetAlg")

define("[b,?] -> [@num_sampled] [b,@num_true] [@num_sampled]", """
    AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler LogUniformCandidateSampler
    ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler
""")
define("[?,@num_true] [?] -> [n] [n] [n]", "ComputeAccidentalHits")
register(scalars, "KMC2ChainInitialization")
register(unknown_shapes, "KmeansPlusPlusInitialization NearestNeighbors")

"""Random numbers and samplers."""

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport known_dim, scalars, unchanged, unknown_shapes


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

"""Boosted trees, and the dual coordinate ascent optimiser of linear models."""

from graphcore._core.dims.dim cimport Dim, size
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport scalars, unknown_shapes


cdef int aggregate_statistics(Context c) except -1 nogil:
    apply(c, "[n] [n,?] [?,?] [?,?]")
    buckets = c.add(size(c.attr_int("num_buckets")), Dim.ONE)  # the last is for missing values
    width = c.add(c.dim(c.input(1), 1), c.dim(c.input(2), 1))
    return c.set_output(0, c.shape4(size(c.attr_int("max_splits")), c.dim(c.input(3), 1), buckets, width))


cdef int bucketize(Context c) except -1 nogil:
    apply(c, "[n]")
    for index in range(c.num_outputs):
        c.set_output(index, c.ranked_input(index, 1))
    return 0


cdef Dim batch_size(Context c) except Dim.ERROR nogil:
    batch = c.unknown()
    start = c.input_start("bucketized_features")
    for index in range(start, c.num_inputs):
        rows = c.dim(c.with_rank_at_most(c.input(index), 2), 0)
        c.merge_dims(c.dim(c.input(start), 0), rows)
    return c.dim(c.input(start), 0) if start < c.num_inputs else batch


cdef int predict(Context c) except -1 nogil:
    batch, width = batch_size(c), c.attr_int("logits_dimension")
    c.set_outputs(c.vector(batch))
    return c.set_output(0, c.matrix(batch, c.unknown() if width == -1 else size(width)))


cdef int predict_in_training(Context c) except -1 nogil:
    apply(c, "? [n] [n]")
    return predict(c)


cdef int debug_outputs(Context c) except -1 nogil:
    return c.set_output(0, c.vector(batch_size(c)))


cdef int ascend(Context c) except -1 nogil:
    """Each change of weights is shaped like its weights, the sparse ones first."""
    first = c.input_start("sparse_weights")
    for index in range(1, c.num_outputs):
        c.set_output(index, c.input(first + index - 1))
    return c.set_output(0, c.matrix(c.unknown(), size(4)))


register(aggregate_statistics, "BoostedTreesAggregateStats")
define("[n] [n,?] [?,?] [m,?] [m] [2] -> [?,4] [?] [4]", "BoostedTreesSparseAggregateStats")
define(
    "[n] [n,k] [n,k] [?] -> [@num_features,@max_splits,@num_buckets,2]", "BoostedTreesMakeStatsSummary"
)
define(
    "[2] [@max_splits,n,2] [] [] [] -> [?] [?] [?] [?,1] [?,1]", "BoostedTreesCalculateBestGainsPerFeature"
)
define(
    "[2] [?,?,?,?] []* -> [n] [n] [n] [n] [n,@logits_dimension] [n,@logits_dimension] [n]",
    "BoostedTreesCalculateBestFeatureSplit",
)
define(
    "[2] [a,b,c,d] [?] [?] []* -> [n] [n] [n] [n] [n] [n,@logits_dimension] [n,@logits_dimension] [n]",
    "BoostedTreesCalculateBestFeatureSplitV2",
)
define(
    "[2] [?,?] [?] [?] []* -> [n] [n] [n] [n] [n,@logits_dimension] [n,@logits_dimension] [n]",
    "BoostedTreesSparseCalculateBestFeatureSplit",
)
define("? [n,k] [n,k] [] [] -> []", "BoostedTreesCenterBias")
define("? [@num_features] [?] [?] [?] [?,?] [?,?]", "BoostedTreesUpdateEnsemble")
define("? [?] [?] [?] [?] [?] [?,?] [?,?] [?]", "BoostedTreesUpdateEnsembleV2")
register(predict, "BoostedTreesPredict")
register(predict_in_training, "BoostedTreesTrainingPredict")
register(debug_outputs, "BoostedTreesExampleDebugOutputs")

register(scalars, "BoostedTreesEnsembleResourceHandleOp BoostedTreesQuantileStreamResourceHandleOp")
define("[] -> []*", """
    IsBoostedTreesEnsembleInitialized IsBoostedTreesQuantileStreamResourceInitialized
    BoostedTreesSerializeEnsemble
""")
define("[] -> []* [2]", "BoostedTreesGetEnsembleStates")
define("[]*", """
    BoostedTreesCreateEnsemble BoostedTreesDeserializeEnsemble BoostedTreesCreateQuantileStreamResource
    BoostedTreesQuantileStreamResourceFlush
""")
register(bucketize, "BoostedTreesBucketize")
define("[?] [?] [] -> [?,4]", "BoostedTreesMakeQuantileSummaries")
define("-> [?,4]", "BoostedTreesFlushQuantileSummaries")
define("[] [?,?]", "BoostedTreesQuantileStreamResourceAddSummaries")
define("[] []", "BoostedTreesQuantileStreamResourceDeserialize")
define("[] -> [?]", "BoostedTreesQuantileStreamResourceGetBucketBoundaries")

register(ascend, "SdcaOptimizer SdcaOptimizerV2")
define("[n] -> [n,2]", "SdcaFprint")
register(unknown_shapes, "SdcaShrinkL1")

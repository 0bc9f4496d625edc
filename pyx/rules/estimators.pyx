"""Boosted trees, and the dual coordinate ascent optimiser of linear models."""

from graphcore._core.dims.dim cimport Dim, size
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport attr_size, check_rows, like_inputs_from, scalars, unknown_shapes


cdef int aggregate_statistics(Context c) except -1 nogil:
    apply(c, "[?] [?,?]*")
    check_rows(c, 0, 1, 4)
    buckets = c.add(attr_size(c, "num_buckets"), Dim.ONE)  # the last is for missing values
    width = c.add(c.dim(c.input(1), 1), c.dim(c.input(2), 1))
    return c.set_output(0, c.shape4(attr_size(c, "max_splits"), c.dim(c.input(3), 1), buckets, width))


cdef int aggregate_sparse_statistics(Context c) except -1 nogil:
    apply(c, "[?] [?,?] [?,?] [m,?] [m] [2] -> [?,4] [?] [4]")
    return check_rows(c, 0, 1, 3)


cdef int summarise_statistics(Context c) except -1 nogil:
    apply(c, "[?] [n,k] [n,k] [?] -> [@num_features,@max_splits,@num_buckets,2]")
    check_rows(c, 0, 1, 2)
    return check_rows(c, 0, 3, c.num_inputs)


cdef int best_gains(Context c) except -1 nogil:
    apply(c, "[2] [?,?,?] [] [] [] -> [?] [?] [?] [?,1] [?,1]")
    c.merge(c.input(1), c.shape3(attr_size(c, "max_splits"), c.unknown(), size(2)))
    for index in range(2, 1 + c.attr_int("num_features")):
        c.merge(c.input(1), c.input(index))
    return 0


cdef int check_candidates(Context c, const char* model_list) except -1 nogil:
    """Several lists have a tensor for each feature, and those of one feature a row for each node."""
    model, count, first = c.input_start(model_list), c.input_length(model_list), c.input_start("gains")
    if count == c.input_length("gains"):
        for index in range(first, c.input_start("max_depth")):
            check_rows(c, model + (index - first) % count, index, index + 1)
    return 0


cdef int update_ensemble(Context c) except -1 nogil:
    apply(c, "? [@num_features] [?] [?] [?] [?,1] [?,1]")
    return check_candidates(c, "node_ids")


cdef int update_ensemble_v2(Context c) except -1 nogil:
    apply(c, "? [?] [?] [?] [?] [?] [?,?] [?,?] [?]")
    width = c.unknown() if c.attr_int("logits_dimension") == -1 else attr_size(c, "logits_dimension")
    for index in range(c.input_start("left_node_contribs"), c.input_start("split_types")):
        c.merge_dims(c.dim(c.input(index), 1), width)
    return check_candidates(c, "feature_ids")


cdef int bucketize(Context c) except -1 nogil:
    apply(c, "[?]")
    check_rows(c, 0, 1, c.num_outputs)
    for index in range(c.num_outputs):
        c.set_output(index, c.ranked_input(index, 1))
    return 0


cdef Dim batch_size(Context c) except Dim.ERROR nogil:
    """The features are the last inputs, each with a row for every example."""
    for index in range(c.input_start("bucketized_features"), c.num_inputs):
        c.with_rank_at_most(c.input(index), 2)
    return c.dim(c.input(c.num_inputs - 1), 0)


cdef int set_logits(Context c) except -1 nogil:
    batch, width = batch_size(c), c.attr_int("logits_dimension")
    c.set_outputs(c.vector(batch))
    return c.set_output(0, c.matrix(batch, c.unknown() if width == -1 else size(width)))


cdef int predict(Context c) except -1 nogil:
    check_rows(c, 1, 2, c.num_inputs)
    return set_logits(c)


cdef int best_splits(Context c) except -1 nogil:
    """Each summary must fit the first, but is not compared with the others."""
    for index in range(2, c.input_start("split_types")):
        c.merge(c.input(1), c.input(index))
    return apply(
        c, "[2] [?,?,?,?] [?] [?] []* -> [n] [n] [n] [n] [n] [n,@logits_dimension] [n,@logits_dimension] [n]"
    )


cdef int debug_outputs(Context c) except -1 nogil:
    check_rows(c, 1, 2, c.num_inputs)
    return c.set_output(0, c.vector(batch_size(c)))


cdef int ascend(Context c) except -1 nogil:
    """Each change of weights is shaped like its weights, the sparse ones first."""
    like_inputs_from(c, c.input_start("sparse_weights"), 1)
    return c.set_output(0, c.matrix(c.unknown(), size(4)))


register(aggregate_statistics, "BoostedTreesAggregateStats")
register(aggregate_sparse_statistics, "BoostedTreesSparseAggregateStats")
register(summarise_statistics, "BoostedTreesMakeStatsSummary")
register(best_gains, "BoostedTreesCalculateBestGainsPerFeature")
define(
    "[2] [?,?,?,?] []* -> [n] [n] [n] [n] [n,@logits_dimension] [n,@logits_dimension] [n]",
    "BoostedTreesCalculateBestFeatureSplit",
)
register(best_splits, "BoostedTreesCalculateBestFeatureSplitV2")
define(
    "[2] [?,?] [?] [?] []* -> [n] [n] [n] [n] [n,@logits_dimension] [n,@logits_dimension] [n]",
    "BoostedTreesSparseCalculateBestFeatureSplit",
)
define("? [n,k] [n,k] [] [] -> []", "BoostedTreesCenterBias")
register(update_ensemble, "BoostedTreesUpdateEnsemble")
register(update_ensemble_v2, "BoostedTreesUpdateEnsembleV2")
register(predict, "BoostedTreesPredict")
define("? [n] [n]", "BoostedTreesTrainingPredict", then=set_logits)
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
define("[]", "BoostedTreesQuantileStreamResourceDeserialize")
define("[] -> [?]", "BoostedTreesQuantileStreamResourceGetBucketBoundaries")

register(ascend, "SdcaOptimizer SdcaOptimizerV2")
define("[n] -> [n,2]", "SdcaFprint")
register(unknown_shapes, "SdcaShrinkL1")

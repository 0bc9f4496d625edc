"""Embedding look-ups and updates on a TPU's sparse cores, and the buffers of ids that feed them."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, is_unknown, size
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport attr_size, check_rows, like_inputs_from, scalars, unknown_shapes


cdef enum:
    ALIGNMENT = 8  # of the buffers of a sparse core


cdef inline Shape named_input(Context c, const char* name) except Shape.ERROR nogil:
    return c.input(c.input_start(name))


cdef Dim aligned(Context c, Dim length) except Dim.ERROR nogil:
    return c.multiply(c.divide_up(length, size(ALIGNMENT)), size(ALIGNMENT))


cdef int set_csr_buffers(Context c, Dim samples) except -1 nogil:
    """Every core keeps a row pointer for each core of each replica, in each minibatch."""
    cores = attr_size(c, "num_sc_per_chip")
    pointers = aligned(c, c.multiply(cores, attr_size(c, "num_replica")))
    ids = c.vector(c.multiply(samples, attr_size(c, "max_ids_per_chip_per_sample")))
    c.set_outputs(Shape.SCALAR)
    c.set_output(0, c.vector(c.multiply(pointers, c.multiply(cores, attr_size(c, "max_minibatches_per_sc")))))
    for index in range(1, 4):
        c.set_output(index, ids)
    return 0


cdef int minibatches_in_csr(Context c) except -1 nogil:
    apply(c, "[?]*")
    return set_csr_buffers(c, attr_size(c, "sample_count"))


cdef int coo_to_csr(Context c) except -1 nogil:
    samples = c.multiply(attr_size(c, "sample_count_per_sc"), attr_size(c, "num_sc_per_chip"))
    return set_csr_buffers(c, samples)


cdef int look_up(Context c, const char* pattern, int first_ids, int past_ids) except -1 nogil:
    """Some inputs have an element for each id. Output 0 has a row of the table for each sample."""
    apply(c, pattern)
    check_rows(c, first_ids, first_ids + 1, past_ids)
    return c.set_output(0, c.replace_dim(named_input(c, "embedding_table"), 0, attr_size(c, "input_size")))


cdef int coo_look_up(Context c) except -1 nogil:
    return look_up(c, "[?] [?] [?] [] [?,?] -> ? [?]*", 0, 3)


cdef int csr_look_up(Context c) except -1 nogil:
    return look_up(c, "[?] [?] [?] [?] [?,?] []", 1, 4)


cdef int combining_look_up(Context c) except -1 nogil:
    if c.attr_int("num_weights") > 0:
        c.merge(named_input(c, "weights"), c.vector(attr_size(c, "num_weights")))
    return look_up(c, "[?] [?] [?] [?] [?] [?,w] -> ? [@input_size] [@input_size,@max_valency,w]", 1, 5)


cdef int weighted_look_up(Context c) except -1 nogil:
    if c.attr_int("num_weights") < 1:
        fail("attr num_weights is {}, but must be positive", c.attr_int("num_weights"))
    return look_up(c, "[?] [?] [?] [?] [?,w] [@num_weights] -> ? [?,w]", 1, 4)


cdef int update_slots(Context c) except -1 nogil:
    return like_inputs_from(c, c.input_start("embedding_table"), 0)


cdef int update_tables(Context c) except -1 nogil:
    return like_inputs_from(c, c.input_start("tables"), 0)


cdef int update_combined(Context c, Shape table) except -1 nogil:
    """Every output but the last, which is the combiner's weights, is like the table."""
    weights = c.vector(attr_size(c, "num_weights"))
    if c.attr_int("num_weights") > 0:
        c.merge(named_input(c, "weights"), weights)
        c.merge(named_input(c, "preserved_weights"), weights)
    samples = c.dim(named_input(c, "activation_gradients"), 0)
    c.merge(named_input(c, "preserved_valencies"), c.vector(samples))
    width = c.dim(table, 1)
    c.merge(named_input(c, "preserved_vectors"), c.shape3(samples, attr_size(c, "max_valency"), width))
    c.set_outputs(table)
    return c.set_output(c.num_outputs - 1, weights)


cdef int update_combined_slots(Context c) except -1 nogil:
    return update_combined(c, named_input(c, "embedding_table"))


cdef int update_combined_tables(Context c) except -1 nogil:
    return update_combined(c, named_input(c, "tables"))


cdef int update_weighted(Context c) except -1 nogil:
    apply(c, "[?] [?] [?] [?] [?,?] [?,?] [?] [r,w] [r,w] ? [@num_weights]")
    if c.attr_int("num_sparsecores_per_device") > 0:
        samples = c.dim(named_input(c, "activation_gradients"), 0)
        c.divide_exactly(samples, attr_size(c, "num_sparsecores_per_device"))
    table, weights = c.input_start("embedding_table"), c.input_start("weights")
    for index in range(2):
        c.set_output(index, c.ranked_input(table + index, 2))
    for index in range(2, c.num_outputs):
        c.set_output(index, c.ranked_input(weights + index - 2, 1))
    return 0


cdef int unstack(Context c) except -1 nogil:
    rows, widths = c.attr_ints("sample_counts"), c.attr_ints("features")
    if not rows.count == widths.count == c.num_outputs:
        fail("it has {} sample counts and {} widths for {} tables", rows.count, widths.count, c.num_outputs)
    for index in range(c.num_outputs):
        c.set_output(index, c.matrix(size(rows.items[index]), size(widths.items[index])))
    return 0


cdef int stack(Context c) except -1 nogil:
    rows = width = Dim.ZERO
    for index in range(c.num_inputs):
        table = c.with_rank_at_least(c.input(index), 2)
        rows = c.add(rows, c.dim(table, 0))
        # TensorFlow takes a table of unknown width to be no wider than the rest.
        if c.symbolic or not is_unknown(c.dim(table, 1)):
            width = c.max(width, c.dim(table, 1))
    return c.set_output(0, c.matrix(rows, aligned(c, width)))


register(minibatches_in_csr, "GetMinibatchesInCsrWithPhysicalReplica")
register(coo_to_csr, "ConvertToSparseCoreCsrWrappedCooTensor")
register(scalars, "GetStatsFromListOfSparseCoreCooTensors")
register(unknown_shapes, "StoreMinibatchStatisticsInFdo")
define("-> [?]*", "ConvertToCooTensor ConvertToListOfSparseCoreCooTensors SortListOfSparseCoreCooTensors")
define("-> [?] [?] [?] [] [?] [] []", "GetMinibatchSplitsWithPhysicalReplica")

register(coo_look_up, "XlaSparseDenseMatmul")
register(csr_look_up, "XlaSparseDenseMatmulWithCsrInput XlaSparseDenseMatmulWithStaticBufferSize")
register(combining_look_up, "XlaSparseDenseMatmulCustomCombinerOnTcWithCsrInput")
register(weighted_look_up, "XlaSparseDenseMatmulPositionalWeightedWithCsrInput")
register(unstack, "XlaSparseActivationsUnstack")
register(stack, "XlaSparseGradientsStack")

for optimiser in "Adagrad AdagradMomentum Adam Ftrl Sgd".split():
    register(update_slots, f"XlaSparseDenseMatmulGradWith{optimiser}AndCsrInput")
    register(update_slots, f"XlaSparseDenseMatmulGradWith{optimiser}AndStaticBufferSize")
    register(update_combined_slots, f"XlaSparseDenseMatmulCustomCombinerOnTcGradWith{optimiser}AndCsrInput")
register(update_tables, "XlaSparseDenseMatmulGradWithCsrInput")
register(update_combined_tables, "XlaSparseDenseMatmulCustomCombinerOnTcGradWithCsrInput")
register(update_weighted, "XlaSparseDenseMatmulPositionalWeightedGradWithAdagradAndCsrInput")
define("? ? ? T -> T", "XlaSparseCoreSgd")
define("? ? ? A T -> T A", "XlaSparseCoreAdagrad")
define("? ? ? ? ? A M T -> T A M", "XlaSparseCoreAdagradMomentum")
define("T ? ? ? M V -> T V M", "XlaSparseCoreAdam")
define("T A L -> T A L", "XlaSparseCoreFtrl")

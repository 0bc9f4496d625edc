"""Embedding tables on a TPU or its sparse cores: their configuration, parameters, look-ups and updates."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport Dim, is_unknown, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport attr_size, check_rows, like_inputs_from, scalars, unknown_shapes
from graphcore._core.wire.fields cimport TENSOR_INTS, TENSOR_SHAPE
from graphcore._core.wire.reader cimport (
    BYTES, VARINT, bytes_field, count_fields, holds, next_bytes, next_field, next_number, number_field, read,
    repeated,
)
from graphcore._core.wire.validation cimport NUMBERS_ONLY, TENSOR_PROTO, require_message


cdef enum:  # TPUEmbeddingConfiguration
    CONFIG_TABLE = 1
    CONFIG_MODE = 2
    CONFIG_BATCH_SIZE = 3
    CONFIG_FEATURE = 10
    TABLE_ROWS = 2
    TABLE_WIDTH = 3
    TABLE_FEATURES = 4
    TABLE_OPTIMISER = 5
    FEATURE_TABLE = 2
    FEATURE_SHAPE = 3

cdef enum:  # OptimizationParameters, and the way from it to the signature of a user's own optimiser
    ACCUMULATION = 17
    NO_ACCUMULATION = 2  # a value of that field
    OWN_OPTIMISER = 24
    OPTIMISER_PROGRAM = 1
    PROGRAM_SIGNATURE = 4
    SIGNATURE_PARAMETER = 1
    SIGNATURE_RESULT = 2
    RESULT_PART = 4

cdef enum:
    SLOTS = 8  # tensors for each table: its parameters, then the optimiser's state, then empty ones


cdef int configuration(Context c, Span* config) except -1 nogil:
    config[0] = c.attr_text("config")[0]
    require_message(config[0], NUMBERS_ONLY, "config")
    r = read(config[0])
    while next_field(&r):
        if holds(&r, CONFIG_TABLE, BYTES) or holds(&r, CONFIG_FEATURE, BYTES):
            require_message(r.bytes, NUMBERS_ONLY, "config")
    return 0


cdef const Span* entries(Context c, Span config, int field, int64_t needed) except NULL nogil:
    """The tables or the features, which must be as many as the node has tensors for."""
    if count_fields(config, field) != needed:
        fail("it serves {} tables or features, but is configured for {}", needed, count_fields(config, field))
    found = <Span*>c.scratch((needed + 1) * sizeof(Span))
    cdef int64_t count = 0
    r = read(config)
    while next_bytes(&r, field):
        found[count] = r.bytes
        count += 1
    return found


cdef inline Dim size_field(Span message, int field) noexcept nogil:
    return size(number_field(message, field))


cdef int require_mode(Context c) except -1 nogil:
    cdef Span config
    configuration(c, &config)
    if not number_field(config, CONFIG_MODE):
        fail("its configuration does not say whether it is for training or inference")
    return apply(c, "[]* -> []")


cdef int activations(Context c) except -1 nogil:
    """One output for each feature, or for each table if the configuration names no features."""
    cdef Span config
    configuration(c, &config)
    if not count_fields(config, CONFIG_FEATURE):
        tables = entries(c, config, CONFIG_TABLE, c.num_outputs)
        batch = size_field(config, CONFIG_BATCH_SIZE)
        for index in range(c.num_outputs):
            rows = c.multiply(batch, size_field(tables[index], TABLE_FEATURES))
            c.set_output(index, c.matrix(rows, size_field(tables[index], TABLE_WIDTH)))
        return 0
    table_count = count_fields(config, CONFIG_TABLE)
    tables = entries(c, config, CONFIG_TABLE, table_count)
    features = entries(c, config, CONFIG_FEATURE, c.num_outputs)
    for index in range(c.num_outputs):
        table = number_field(features[index], FEATURE_TABLE)
        if not 0 <= table < table_count:
            fail("feature {} reads table {}, but there are {} tables", index, table, table_count)
        shape = Shape.SCALAR
        sizes = repeated(features[index], FEATURE_SHAPE, VARINT)
        while next_number(&sizes):
            shape = c.append(shape, size(sizes.number))
        c.set_output(index, c.append(shape, size_field(tables[table], TABLE_WIDTH)))
    return 0


cdef int own_optimiser_slots(Span optimiser) except -1 nogil:
    """The program takes a gradient, the slots and perhaps a learning rate, and returns the slots."""
    signature = bytes_field(bytes_field(optimiser, OPTIMISER_PROGRAM), PROGRAM_SIGNATURE)
    taken = count_fields(signature, SIGNATURE_PARAMETER)
    returned = count_fields(bytes_field(signature, SIGNATURE_RESULT), RESULT_PART)
    if taken < 2 or not 1 <= taken - returned <= 2:
        fail("an optimiser's program cannot take {} tensors and return {}", taken, returned)
    return returned


cdef int slots_used(Span table) except -1 nogil:
    cdef int slots = 0
    optimiser = bytes_field(table, TABLE_OPTIMISER)
    r = read(optimiser)
    while next_field(&r):
        field = r.tag >> 3 if r.tag & 7 == BYTES else 0
        if field in (4, 25):  # plain descent, assignment
            slots = 1
        elif field in (3, 8, 14, 19, 23, 29):  # three Adagrads, momentum, frequency estimation, Lion
            slots = 2
        elif field in (5, 6, 9, 12, 20, 21, 26, 30):  # FTRL, Adam, RMSProp, Adadelta, Yogis, two Adagrads
            slots = 3
        elif field in (10, 11):  # centred RMSProp, MDL Adagrad
            slots = 4
        elif field == OWN_OPTIMISER:
            slots = own_optimiser_slots(r.bytes)
    if not slots:
        fail("a table of its configuration has no optimiser")
    slots += number_field(optimiser, ACCUMULATION) != NO_ACCUMULATION
    if slots > SLOTS:
        fail("a table needs {} tensors of state, but {} is the most", slots, SLOTS)
    return slots


cdef Shape shard_of(Context c, Span table) except Shape.ERROR nogil:
    """Rows are dealt out evenly, and the first shards take those left over."""
    shards, shard = c.attr_int("num_shards"), c.attr_int("shard_id")
    if not 0 <= shard < shards:
        fail("there is no shard {} among {}", shard, shards)
    rows = number_field(table, TABLE_ROWS)
    if rows <= shard:
        fail("a table of {} rows leaves none for shard {}", rows, shard)
    return c.matrix(size(rows // shards + (shard < rows % shards)), size_field(table, TABLE_WIDTH))


cdef int all_parameters(Context c) except -1 nogil:
    """The slots of every table: the outputs when retrieving, and the inputs when loading."""
    cdef Span config
    configuration(c, &config)
    count = c.attr_int("NumTables")
    tables = entries(c, config, CONFIG_TABLE, count)
    for table in range(count):
        shard, used = shard_of(c, tables[table]), slots_used(tables[table])
        for slot in range(SLOTS):
            index = slot * count + table
            if c.num_outputs:
                c.set_output(index, shard if slot < used else c.matrix(Dim.ZERO, Dim.ZERO))
            elif slot < used:
                c.merge(c.input(index), shard)
            elif value(c.num_elements(c.with_rank_at_least(c.input(index), 1))) > 0:
                fail("input {} must be empty, as the optimiser of table {} does not use it", index, table)
    return 0


cdef int table_parameters(Context c) except -1 nogil:
    """The slots of one table, loaded or retrieved."""
    if (c.attr_int("table_id") >= 0) == (c.attr_text("table_name").size > 0):
        fail("it must pick its table either by table_id or by table_name")
    for index in range(c.num_inputs):
        c.merge(c.input(0), c.ranked_input(index, 2))
    return c.set_outputs(c.new_shape(2))


cdef int enqueue_with_combiners(Context c) except -1 nogil:
    count = c.attr_length("combiners")
    if count and count != c.attr_int("N"):
        fail("it has {} combiners for {} tables", count, c.attr_int("N"))
    return 0


cdef int split_dedup_data(Context c) except -1 nogil:
    """Each row of the mask is a kind, 0 for integers or 1 for floats, and how many there are of it."""
    cdef Dim[2] totals = [Dim.ZERO, Dim.ZERO]
    mask = c.attr_text("tuple_mask")[0]
    require_message(mask, TENSOR_PROTO, "tuple_mask")
    rows = value(c.dim(c.with_rank(c.from_proto(bytes_field(mask, TENSOR_SHAPE)), 2), 0))
    numbers = repeated(mask, TENSOR_INTS, VARINT)
    while next_number(&numbers):
        kind = numbers.number
        if kind > 1 or not next_number(&numbers):
            fail("its mask must pair each kind, 0 or 1, with a count")
        totals[kind] = c.add(totals[kind], size(<int32_t>numbers.number))
        rows -= 1
    if rows:
        fail("its mask does not list one kind and one count for each row")
    c.set_output(0, c.vector(totals[0]))
    return c.set_output(1, c.vector(totals[1]))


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


register(require_mode, "ConfigureTPUEmbeddingHost ExecuteTPUEmbeddingPartitioner")
register(activations, """
    RecvTPUEmbeddingActivations XlaRecvTPUEmbeddingActivations XlaRecvTPUEmbeddingActivationsV2
""")
register(all_parameters, "LoadAllTPUEmbeddingParameters RetrieveAllTPUEmbeddingParameters")
for optimiser_name in """
    ADAM Adadelta Adagrad AdagradMomentum CenteredRMSProp FTRL FrequencyEstimator MDLAdagradLight Momentum
    ProximalAdagrad ProximalYogi RMSProp StochasticGradientDescent
""".split():
    register(table_parameters, f"LoadTPUEmbedding{optimiser_name}Parameters")
    register(table_parameters, f"RetrieveTPUEmbedding{optimiser_name}Parameters")
register(enqueue_with_combiners, "EnqueueTPUEmbeddingBatch EnqueueTPUEmbeddingSparseBatch")
register(split_dedup_data, "SplitDedupData")
register(scalars, """
    IsTPUEmbeddingInitialized ComputeDedupDataSize ComputeDedupDataSizeV2 MergeDedupData
    XlaRecvTPUEmbeddingDeduplicationData XlaRecvTPUEmbeddingDeduplicationDataV2
""")
register(unknown_shapes, """
    ConfigureTPUEmbedding EnqueueTPUEmbeddingArbitraryTensorBatch EnqueueTPUEmbeddingIntegerBatch
    EnqueueTPUEmbeddingRaggedTensorBatch EnqueueTPUEmbeddingSparseTensorBatch
    DynamicEnqueueTPUEmbeddingArbitraryTensorBatch DynamicEnqueueTPUEmbeddingRaggedTensorBatch
""")
define("[] -> []", "CollateTPUEmbeddingMemory ConfigureTPUEmbeddingMemory")
define("[]*", "ConnectTPUEmbeddingHosts FinalizeTPUEmbedding FinalizeTPUEmbeddingV2")
define("? []", "SendTPUEmbeddingGradients XlaSendTPUEmbeddingGradients XlaSendTPUEmbeddingGradientsV2")
define("? S -> S", "TPUEmbeddingActivations")
define("-> [?,?]", "ComputeDedupDataTupleMask ComputeDedupDataTupleMaskV2")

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

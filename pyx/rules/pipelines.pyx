"""Ops that read and write outside the graph: checkpoints, data sets, readers, files and summaries."""

from libc.stdint cimport INT64_MAX, int64_t

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.limits cimport MAX_RANK
from graphcore._core.base.span cimport Span
from graphcore._core.dims.dim cimport Dim, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport scalars, unknown_shapes


cdef int save(Context c) except -1 nogil:
    first = c.num_inputs - c.attr_length("dtypes" if c.op_is("SaveV2") else "T")
    c.ranked_input(0, 0)
    for index in range(1, first):
        c.with_value(c.dim(c.ranked_input(index, 1), 0), c.num_inputs - first)
    return 0


cdef struct Specification:  # such as "4 6 -:1,2": a variable's shape, then a start and length for each axis
    Span text
    int64_t at


cdef bint take(Specification* s, char sign) noexcept nogil:
    if s.at == s.text.size or s.text.data[s.at] != sign:
        return False
    s.at += 1
    return True


cdef int64_t take_number(Specification* s) except -1 nogil:
    cdef int64_t number = 0, start = s.at
    while s.at < s.text.size and c"0" <= s.text.data[s.at] <= c"9" and number < INT64_MAX // 20:
        number = 10 * number + s.text.data[s.at] - c"0"
        s.at += 1
    if s.at == start:
        fail_on(s.text, "the slice {name} lacks a number at position {}", start)
    return number


cdef Shape slice_shape(Context c, Span text) except Shape.ERROR nogil:
    cdef Dim[MAX_RANK] dims
    cdef int rank = 0
    cdef Specification s = Specification(text, 0)
    if text.size == 0:
        return Shape.UNKNOWN
    c.spend(text.size)
    for position in range(text.size):
        rank += text.data[position] == c" "
    if not 0 < rank <= MAX_RANK:
        fail_on(text, "the slice {name} must begin with a shape of 1 to {} sizes", MAX_RANK)
    for axis in range(rank):
        dims[axis] = size(take_number(&s))
        if not take(&s, c" "):
            fail_on(text, "the slice {name} has a bad size for axis {}", axis)
    for axis in range(rank):
        if axis and not take(&s, c":"):
            fail_on(text, "the slice {name} has no part for axis {}", axis)
        if not take(&s, c"-"):
            start = take_number(&s)
            length = take_number(&s) if take(&s, c",") else 0
            if length == 0 or start + length > value(dims[axis]):
                fail_on(text, "the slice {name} does not fit axis {}", axis)
            dims[axis] = size(length)
    if s.at != text.size:
        fail_on(text, "the slice {name} has more parts than its {} axes", rank)
    return c.from_dims(dims, rank)


cdef int restore_slice(Context c) except -1 nogil:
    cdef Span text
    apply(c, "[] [] []")
    return c.set_output(0, slice_shape(c, text)) if c.text(2, 0, &text) else 0


cdef int restore(Context c) except -1 nogil:
    cdef Span text
    apply(c, "[] [n] [n]")
    specifications = c.input_value(2)
    if specifications.complete:
        if specifications.count != c.num_outputs:
            fail("it has {} slices for {} outputs", specifications.count, c.num_outputs)
        for index in range(c.num_outputs):
            if c.text(2, index, &text):
                c.set_output(index, slice_shape(c, text))
    return 0


# Checkpoints
register(save, "Save SaveSlices SaveV2")
define("[] [] -> ?", "Restore")
register(restore_slice, "RestoreSlice")
register(restore, "RestoreV2")
define("[?] []", "MergeV2Checkpoints")
define("[] [] -> [@num_new_vocab] []", "GenerateVocabRemapping")
define("? [] -> [@num_rows,@num_cols]", "LoadAndRemapMatrix")

# Data sets and iterators
register(unknown_shapes, """
    DatasetToTFRecord DeleteIterator DeleteMemoryCache DeleteMultiDeviceIterator DeleteRandomSeedGenerator
    DeleteSeedGenerator DeserializeIterator DistributedSave ExperimentalDatasetToTFRecord MakeIterator
    StatsAggregatorSetSummaryWriter
""")
define("? []", "SaveDataset")
register(scalars, """
    AnonymousIterator AnonymousIteratorV2 AnonymousIteratorV3 AnonymousMemoryCache
    AnonymousMultiDeviceIterator AnonymousMultiDeviceIteratorV3 AnonymousRandomSeedGenerator
    AnonymousSeedGenerator AutoShardDataset ChooseFastestBranchDataset ChooseFastestDataset CompressElement
    ComputeBatchSize ConcatenateDataset DataServiceDataset DataServiceDatasetV2 DataServiceDatasetV3
    DataServiceDatasetV4 DatasetCardinality DatasetFingerprint DatasetFromGraph DatasetToGraph
    DatasetToGraphV2 DirectedInterleaveDataset DummyIterationCounter DummyMemoryCache DummySeedGenerator
    ExperimentalAutoShardDataset ExperimentalChooseFastestDataset ExperimentalDatasetCardinality
    ExperimentalDirectedInterleaveDataset ExperimentalGroupByReducerDataset ExperimentalGroupByWindowDataset
    ExperimentalIgnoreErrorsDataset ExperimentalIteratorGetDevice ExperimentalLMDBDataset
    ExperimentalMapDataset ExperimentalMaxIntraOpParallelismDataset ExperimentalNonSerializableDataset
    ExperimentalParallelInterleaveDataset ExperimentalParseExampleDataset ExperimentalPrivateThreadPoolDataset
    ExperimentalRebatchDataset ExperimentalScanDataset ExperimentalSetStatsAggregatorDataset
    ExperimentalStatsAggregatorHandle ExperimentalStatsAggregatorSummary ExperimentalTakeWhileDataset
    ExperimentalThreadPoolDataset ExperimentalThreadPoolHandle ExperimentalUnbatchDataset
    ExperimentalUniqueDataset FilterByLastComponentDataset FilterDataset FinalizeDataset FlatMapDataset
    GeneratorDataset GetOptions GroupByReducerDataset GroupByWindowDataset IgnoreErrorsDataset
    IndexFlatMapDataset InterleaveDataset Iterator IteratorFromStringHandle IteratorFromStringHandleV2
    IteratorGetDevice IteratorGetModelProto IteratorGetNextAsOptional IteratorToStringHandle IteratorV2
    LMDBDataset LegacyParallelInterleaveDatasetV2 ListDataset MapDataset MaxIntraOpParallelismDataset
    ModelDataset MultiDeviceIterator MultiDeviceIteratorFromStringHandle MultiDeviceIteratorInit
    MultiDeviceIteratorToStringHandle NonSerializableDataset OneShotIterator OptimizeDataset OptimizeDatasetV2
    OptionsDataset ParallelFilterDataset ParallelInterleaveDataset ParallelInterleaveDatasetV2
    ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4 ParallelMapDataset ParallelMapDatasetV2
    ParseExampleDataset ParseExampleDatasetV2 PrivateThreadPoolDataset RebatchDataset RebatchDatasetV2
    RegisterDataset RegisterDatasetV2 RewriteDataset ScanDataset SetStatsAggregatorDataset
    SnapshotNestedDatasetReader SparseTensorSliceDataset StatsAggregatorHandle StatsAggregatorHandleV2
    StatsAggregatorSummary TakeWhileDataset TensorDataset TensorSliceDataset ThreadPoolDataset
    ThreadPoolHandle UnbatchDataset UniqueDataset UnwrapDatasetVariant WeightedFlatMapDataset WindowOp
    WrapDatasetVariant ZipDataset
""")
define("-> [?]", "SerializeIterator")
define("<2 -> []", "ExperimentalMatchingFilesDataset MatchingFilesDataset")
define("[] -> []", "ListSnapshotChunksDataset LoadDataset SnapshotChunkDataset")
define("? [] -> []", """
    AssertCardinalityDataset BatchDataset BytesProducedStatsDataset CacheDataset
    ExperimentalBytesProducedStatsDataset ExperimentalLatencyStatsDataset LatencyStatsDataset
    PaddedBatchDataset PrefetchDataset RepeatDataset SaveDatasetV2 SkipDataset SnapshotDataset
    SnapshotDatasetV2 TakeDataset
""")
define("? [?] -> []", "AssertNextDataset AssertPrevDataset ExperimentalAssertNextDataset")
define("[] [] -> []", """
    ExperimentalRandomDataset ExperimentalSleepDataset RandomDataset SleepDataset SnapshotDatasetReader
""")
define("? [] [] -> []", "BatchDatasetV2 CacheDatasetV2 ShardDataset ShuffleDatasetV2")
define("<2 [] [] -> []", "TFRecordDataset TextLineDataset")
define("? [] [?] -> []", "DenseToSparseBatchDataset ExperimentalDenseToSparseBatchDataset")
define("[] [] [] -> []", "ExperimentalSqlDataset RandomDatasetV2 RangeDataset SqlDataset")
define("? [] [] [] -> []", """
    ExperimentalSlidingWindowDataset GlobalShuffleDataset ParallelBatchDataset SamplingDataset ShuffleDataset
    SlidingWindowDataset
""")
define("<2 [] [] <2 -> []", "TFRecordDatasetV2")
define("? [] ? ? [] -> []", "PaddedBatchDatasetV2")
define("? ? [] [] [] -> []", "ExperimentalMapAndBatchDataset MapAndBatchDataset")
define("? [] [] [] [] -> []", "ShuffleAndRepeatDataset ShuffleDatasetV3 WindowDataset")
define("<2 [] [] [] [] -> []", "FixedLengthRecordDataset FixedLengthRecordDatasetV2")
define("[] -> @output_shapes", """
    DatasetToSingleElement GetElementAtIndex IteratorGetNext IteratorGetNextSync
    MultiDeviceIteratorGetNextFromShard ReduceDataset UncompressElement
""")
define("? [] [] [] [] [] -> []", "ShuffleAndRepeatDatasetV2")

# Readers and files
register(unknown_shapes, "FileSystemSetConfiguration RecordInput")
define("[]", "ReaderResetV2")
define("[2]", "ReaderReset")
register(scalars, """
    FixedLengthRecordReaderV2 IdentityReaderV2 TFRecordReaderV2 TextLineReaderV2 WholeFileReaderV2
""")
define("[] []", "ReaderRestoreStateV2 WriteFile")
define("-> [2]", """
    FixedLengthRecordReader IdentityReader LMDBReader TFRecordReader TextLineReader WholeFileReader
""")
define("[2] []", "ReaderRestoreState")
define("[] -> []", "ReadFile ReaderNumRecordsProducedV2 ReaderNumWorkUnitsCompletedV2 ReaderSerializeStateV2")
define("<2 -> [?]", "MatchingFiles")
define("[2] -> []", "ReaderNumRecordsProduced ReaderNumWorkUnitsCompleted ReaderSerializeState")
define("[] [] -> []", "ShardedFilespec")
define("[] [] -> [] []", "ReaderReadV2")
define("[] [] [] -> []", "ShardedFilename")
define("[2] [2] -> [] []", "ReaderRead")
define("[] [] [] -> [?] [?]", "ReaderReadUpToV2")
define("[?] [?] [] -> [?] [?]", "ReaderReadUpTo")

# Summaries
register(unknown_shapes, """
    CloseSummaryWriter CreateSummaryDbWriter CreateSummaryFileWriter FlushSummaryWriter ImportEvent
    WriteAudioSummary WriteGraphSummary WriteHistogramSummary WriteImageSummary WriteRawProtoSummary
    WriteScalarSummary WriteSummary
""")
register(scalars, """
    AudioSummary AudioSummaryV2 HistogramSummary ImageSummary MergeSummary ScalarSummary SummaryWriter
    TensorSummary TensorSummaryV2
""")

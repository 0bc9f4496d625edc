"""Data sets, readers, files and summaries."""

from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport scalars, unknown_shapes
from graphcore._core.rules.parsing cimport check_defaults


cdef int csv(Context c) except -1 nogil:
    check_defaults(c)
    if c.op_is("CSVDatasetV2"):
        c.ranked_input(c.num_inputs - 1, 1)
    return apply(c, "<2 [] [] [] [] [] [] [?] -> []")


# Data sets and iterators
register(unknown_shapes, """
    DatasetToTFRecord DeleteIterator DeleteMemoryCache DeleteMultiDeviceIterator DeleteRandomSeedGenerator
    DeleteSeedGenerator DeserializeIterator DistributedSave ExperimentalDatasetToTFRecord MakeIterator
    StatsAggregatorSetSummaryWriter
""")
register(csv, "CSVDataset CSVDatasetV2 ExperimentalCSVDataset")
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

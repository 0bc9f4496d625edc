"""The one table that says what kind of op each op is."""

from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport text_span

cdef list owners = []  # of the names that the map points into
cdef NameMap op_names = NameMap()
cdef Rows[int32_t] traits  # by id in op_names


cdef frozenset define(int32_t trait, str spaced_names):
    names = frozenset(spaced_names.split())
    owners.append(names)
    for name in names:
        id = op_names.intern(text_span(name))
        traits.pad(id + 1, 0)
        traits[id] |= trait
    return names


PLACEHOLDER_OPS = define(PLACEHOLDER, "Placeholder PlaceholderV2")
DEFAULTED_OPS = define(DEFAULTED, "PlaceholderWithDefault")
INPUT_OPS = PLACEHOLDER_OPS | DEFAULTED_OPS
CONSTANT_OPS = define(CONSTANT, "Const HostConst")
define(IDENTITY, "Identity IdentityN RefIdentity Snapshot StopGradient")
VARIABLE_OPS = define(VARIABLE, "VarHandleOp Variable VariableV2")
define(
    VARIABLE_READ,
    "ReadVariableOp ResourceGather ResourceGatherNd VariableShape VarIsInitializedOp IsVariableInitialized "
    "DisableCopyOnRead",
)
ASSIGNMENT_OPS = define(ASSIGNMENT, "Assign AssignVariableOp")
TABLE_INITIALISER_OPS = define(
    TABLE_INITIALISER,
    "InitializeTable InitializeTableV2 InitializeTableFromDataset InitializeTableFromTextFile "
    "InitializeTableFromTextFileV2 LookupTableImport LookupTableImportV2",
)
RANDOM_OPS = define(
    RANDOM,
    "AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
    "LogUniformCandidateSampler ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler Multinomial "
    "ParameterizedTruncatedNormal RandomCrop RandomGamma RandomIndexShuffle RandomPoisson RandomPoissonV2 "
    "RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt RiscRandomUniform TruncatedNormal "
    "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatefulRandomBinomial StatefulStandardNormal "
    "StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform StatefulUniformFullInt "
    "StatefulUniformInt StatelessMultinomial StatelessParameterizedTruncatedNormal StatelessRandomBinomial "
    "StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomNormal StatelessRandomNormalV2 "
    "StatelessRandomPoisson StatelessRandomUniform StatelessRandomUniformFullInt StatelessRandomUniformV2 "
    "StatelessRandomUniformFullIntV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessShuffle "
    "StatelessSampleDistortedBoundingBox StatelessTruncatedNormal StatelessTruncatedNormalV2",
)
define(OBSERVER, "Assert CheckNumerics Print PrintV2 ReadVariableOp ResourceGather")
CALL_OPS = define(CALL, "PartitionedCall StatefulPartitionedCall")
IF_OPS = define(IF_ELSE, "If StatelessIf")
CASE_OPS = define(CASE, "Case StatelessCase")
WHILE_OPS = define(WHILE, "While StatelessWhile")
SWITCH_OPS = define(SWITCH, "Switch RefSwitch")
define(SWITCH_N, "_SwitchN")
MERGE_OPS = define(MERGE, "Merge RefMerge _XlaMerge")
ENTER_OPS = define(ENTER, "Enter RefEnter")
EXIT_OPS = define(EXIT, "Exit RefExit")
define(NEXT_ITERATION, "NextIteration RefNextIteration")
define(LOOP_COND, "LoopCond")
define(
    COMMUTATIVE,
    "Add AddN AddV2 ApproximateEqual BitwiseAnd BitwiseOr BitwiseXor Equal LogicalAnd LogicalOr Maximum "
    "Minimum Mul NotEqual SquaredDifference",
)
# Only Python asks for these kinds, so they have no trait.
MEASURING_OPS = frozenset(["Rank", "Shape", "ShapeN", "Size"])
RESTORE_OPS = frozenset(["Restore", "RestoreSlice", "RestoreV2"])


cdef int32_t traits_of(Span op_name) noexcept nogil:
    id = op_names.find(op_name)
    return 0 if id == ABSENT else traits[id]

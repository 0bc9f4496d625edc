"""The arithmetic of each op. docs/cost.md has the same table in words."""

from libc.math cimport log2
from libc.stdint cimport uint64_t

from graphcore._core.analysis.amounts cimport multiply_by, multiply_by_axes, number
from graphcore._core.base.faults cimport fail
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, span, spells
from graphcore._core.dims.dim cimport Dim, is_unknown, known, size
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.frame cimport facts_of
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.rules.windows cimport declares
from graphcore._core.wire.reader cimport VARINT, next_number, number_field, repeated


cdef enum:  # These are fields of the dimension numbers.
    LEFT_CONTRACTED = 1
    XLA_KERNEL_OUTPUTS = 4
    UNIFORM_KERNEL_OUTPUTS = 5


cdef inline int per_element(Context c, Amount* amount, Shape shape, int64_t factor=1) except -1:
    amount[0] = number(factor)
    return multiply_by_axes(c, amount, shape)


cdef bint flag(Context c, const char* name) except -1:
    return declares(c, name) and c.attr_bool(name)


cdef bint has_input(Context c, const char* name) noexcept:
    for index in range(c.signature.op.num_inputs):
        if spells(c.signature.op.inputs[index].name, name):
            return True
    return False


cdef inline Shape named_input(Context c, const char* name) except Shape.ERROR:
    return c.input(c.input_start(name))


cdef int free(Context c, Work* work, int64_t factor) except -1:
    return 0


cdef int per_output(Context c, Work* work, int64_t factor) except -1:
    return per_element(c, &work.other, c.output(0), factor)


cdef int per_input(Context c, Work* work, int64_t factor) except -1:
    return per_element(c, &work.other, c.input(0), factor)


cdef int per_second_input(Context c, Work* work, int64_t factor) except -1:
    return per_element(c, &work.other, c.input(1), factor)


cdef int per_last_input(Context c, Work* work, int64_t factor) except -1:
    return per_element(c, &work.other, c.input(c.num_inputs - 1), factor)


cdef int per_gradient(Context c, Work* work, int64_t factor) except -1:
    return per_element(c, &work.other, c.input(c.input_start("grad") if has_input(c, "grad") else 2), factor)


cdef int add_all(Context c, Work* work, int64_t factor) except -1:
    return per_output(c, work, c.num_inputs - 1)


cdef int chain_of_ops(Context c, Work* work, int64_t factor) except -1:
    return per_output(c, work, c.attr_length("op_names"))


cdef int batch_norm(Context c, Work* work, int64_t factor) except -1:
    """Training also takes the mean and the variance."""
    return per_input(c, work, 6 if flag(c, "is_training") else 2)


cdef int local_norm(Context c, Work* work, int64_t factor) except -1:
    per_input(c, work, factor)
    return multiply_by(c, &work.other, c.add(c.multiply(size(c.attr_int("depth_radius")), size(2)), size(5)))


cdef int multiply_by_window(Context c, Amount* amount) except -1:
    if not declares(c, "ksize"):
        for axis in range(4):
            multiply_by(c, amount, c.element(c.input_start("ksize"), axis))
        return 0
    window = c.attr_ints("ksize")
    for axis in range(window.count):
        multiply_by(c, amount, size(max(window.items[axis], 0)))
    return 0


cdef int pool(Context c, Work* work, int64_t factor) except -1:
    per_output(c, work, 1)
    return multiply_by_window(c, &work.other)


cdef int pool_gradient(Context c, Work* work, int64_t factor) except -1:
    per_second_input(c, work, 1)
    return multiply_by_window(c, &work.other)


cdef int dilation(Context c, Work* work, int64_t factor) except -1:
    per_element(c, &work.other, c.output(0) if c.num_inputs == 2 else c.input(2), 2)
    return multiply_by_axes(c, &work.other, c.input(1), 0, 2)


cdef int sparse_segments(Context c, Work* work, int64_t factor) except -1:
    per_second_input(c, work, 1)
    return multiply_by_axes(c, &work.other, c.input(0), 1)


cdef int fourier(Context c, Work* work, int64_t axes) except -1:
    """A transform of n complex points takes 5 n log2(n), and one of real points half as much."""
    cdef Amount points = number(1)
    cdef bint is_real = c.num_inputs > 1
    for axis in range(axes):
        multiply_by(c, &points, c.element(1, axis) if is_real else c.dim(c.input(0), -1 - axis))
    if points.size != Dim.ONE:
        fail("its length is no number, and a formula cannot hold a logarithm")
    each = (2.5 if is_real else 5) * points.scale * log2(max(points.scale, 1))
    work.other = number(<int64_t>min(each, 9e18))
    return multiply_by_axes(c, &work.other, c.input(0), 0, -axes)


cdef int factorisation(Context c, Work* work, int64_t thirds) except -1:
    """It takes so many thirds of n cubed for each matrix."""
    side = c.dim(c.input(0), -1)
    work.other = number(1)
    multiply_by_axes(c, &work.other, c.input(0), 0, -1)
    return multiply_by(c, &work.other, c.divide_up(c.multiply(c.multiply(side, side), size(thirds)), size(3)))


cdef int solve(Context c, Work* work, int64_t factor) except -1:
    """A general matrix is factorised first, and then solved as two triangular ones."""
    side, columns = c.dim(c.input(0), -1), c.dim(c.output(0), -1)
    if c.op_is("MatrixSolve"):
        columns = c.multiply(size(2), c.add(columns, c.divide_up(side, size(3))))
    work.other = number(1)
    multiply_by_axes(c, &work.other, c.output(0), 0, -1)
    return multiply_by(c, &work.other, c.multiply(side, columns))


cdef int start_product(Context c, Work* work, int64_t fused) except -1:
    """Starts with one multiply-add for each output. Each fused op adds one operation for each."""
    per_output(c, work, c.attr_length("fused_ops") if declares(c, "fused_ops") else fused)
    return per_element(c, &work.macs, c.output(0))


cdef int matmul(Context c, Work* work, int64_t fused) except -1:
    inner = c.dim(c.input(0), -2 if flag(c, "transpose_a") or flag(c, "adj_x") else -1)
    other = c.dim(c.input(1), -1 if flag(c, "transpose_b") or flag(c, "adj_y") else -2)
    start_product(c, work, fused)
    return multiply_by(c, &work.macs, other if known(other) or is_unknown(inner) else inner)


cdef int xla_dot(Context c, Work* work, int64_t factor) except -1:
    start_product(c, work, 0)
    axes = repeated(c.attr_text("dimension_numbers")[0], LEFT_CONTRACTED, VARINT)
    while next_number(&axes):
        multiply_by(c, &work.macs, c.dim(c.input(0), <int64_t>axes.number))
    return 0


cdef int einsum(Context c, Work* work, int64_t factor) except -1:
    """The shape rule has checked the equation."""
    cdef Span[3] terms
    cdef uint64_t counted = 0
    cdef int term = 0
    equation = c.attr_text("equation")[0]
    terms[0] = terms[1] = terms[2] = span(equation.data, 0)
    for at in range(equation.size):
        if equation.data[at] in b",>":
            term = 1 if equation.data[at] == c"," else 2
            terms[term] = span(equation.data + at + 1, 0)
        elif equation.data[at] != c"-":
            terms[term].size += 1
    cdef Amount* amount = &work.macs if c.num_inputs == 2 else &work.other
    per_element(c, amount, c.output(0))
    cdef bint sums = False
    for term in (2, 1, 0):
        letters, is_past_ellipsis = terms[term], 0
        for at in range(letters.size):
            bit = <uint64_t>1 << ((letters.data[at] - c"A") & 63)
            if letters.data[at] == c".":
                is_past_ellipsis = 1
                continue
            if term != 2 and not counted & bit:
                multiply_by(c, amount, c.dim(c.input(term), at - letters.size if is_past_ellipsis else at))
                sums = True
            counted |= bit
    if not sums:
        work.other = number(0)
    return 0


cdef int convolution(Context c, Work* work, int64_t fused) except -1:
    filter = named_input(c, "filter") if has_input(c, "filter") else c.input(1)
    start_product(c, work, fused)
    if declares(c, "filter_format") and not c.attr_is("filter_format", "HWIO"):
        return multiply_by_axes(c, &work.macs, filter, 1)
    return multiply_by_axes(c, &work.macs, filter, 0, -1)


cdef int depthwise(Context c, Work* work, int64_t fused) except -1:
    start_product(c, work, fused)
    return multiply_by_axes(c, &work.macs, c.input(1), 0, 2)


cdef int input_gradient(Context c, Work* work, int64_t past_window) except -1:
    """It does the work of the convolution that it mirrors. The filter's axes before `past_window` count."""
    per_element(c, &work.macs, c.input(2))
    return multiply_by_axes(c, &work.macs, c.input(1), 0, past_window)


cdef int filter_gradient(Context c, Work* work, int64_t past_window) except -1:
    per_element(c, &work.macs, c.input(2))
    return multiply_by_axes(c, &work.macs, c.output(0), 0, past_window)


cdef int general_convolution(Context c, Work* work, int64_t field) except -1:
    start_product(c, work, 0)
    outputs = number_field(c.attr_text("dimension_numbers")[0], field)
    return multiply_by_axes(c, &work.macs, c.remove_dim(c.input(1), outputs))


cdef int sparse_times_dense(Context c, Work* work, int64_t factor) except -1:
    per_element(c, &work.macs, c.input(1))
    return multiply_by(c, &work.macs, c.dim(c.output(0), 1))


cdef int csr_times_dense(Context c, Work* work, int64_t factor) except -1:
    ir = <IrGraph>c.frame.ir
    if not c.produced_by(c.source(0), "SparseTensorToCSRSparseMatrix"):
        fail("its work depends on how many entries of the matrix are not zero")
    per_element(c, &work.macs, facts_of(c.frame, ir.input_tensor(ir.source(c.node, 0), 1)).shape)
    return multiply_by(c, &work.macs, c.dim(c.output(0), -2 if c.attr_bool("transpose_output") else -1))


cdef int embedding_product(Context c, Work* work, int64_t factor) except -1:
    """Each id scales one row of the table, or of the gradient."""
    per_element(c, &work.macs, named_input(c, "sorted_gains") if has_input(c, "sorted_gains") else c.input(2))
    rows = named_input(c, "activation_gradients") if has_input(c, "activation_gradients") else c.output(0)
    return multiply_by(c, &work.macs, c.dim(rows, -1))


cdef int tridiagonal_product(Context c, Work* work, int64_t factor) except -1:
    return per_element(c, &work.macs, c.output(0), 3)


cdef int nearest_neighbours(Context c, Work* work, int64_t factor) except -1:
    per_element(c, &work.macs, c.input(0))
    return multiply_by(c, &work.macs, c.dim(c.input(1), 0))


cdef int recur(Context c, Work* work, Amount steps, Dim weights, Dim units, int64_t gates) except -1:
    """A step multiplies by each weight once. Each gate of each unit adds a bias, squashes and combines."""
    work.macs = work.other = steps
    multiply_by(c, &work.macs, weights)
    return multiply_by(c, &work.other, c.multiply(units, size(3 * gates)))


cdef int lstm_block(Context c, Work* work, int64_t passes) except -1:
    steps, inputs, weights = number(passes), named_input(c, "x"), named_input(c, "w")
    multiply_by(c, &steps, c.dim(inputs, -2))
    if has_input(c, "seq_len_max"):
        limit = c.scalar(0)
        multiply_by(c, &steps, c.dim(inputs, 0) if is_unknown(limit) else c.max(limit, Dim.ZERO))
    return recur(c, work, steps, c.num_elements(weights), c.dim(named_input(c, "h_prev"), -1), 4)


cdef int gru_cell(Context c, Work* work, int64_t factor) except -1:
    steps = number(1)
    multiply_by(c, &steps, c.dim(c.input(0), 0))
    weights = c.add(c.num_elements(c.input(2)), c.num_elements(c.input(3)))
    return recur(c, work, steps, weights, c.dim(c.input(1), 1), 3)


cdef int cudnn_rnn(Context c, Work* work, int64_t passes) except -1:
    cdef int64_t gates = 4 if c.attr_is("rnn_mode", "lstm") else 3 if c.attr_is("rnn_mode", "gru") else 1
    directions = size(2 if c.attr_is("direction", "bidirectional") else 1)
    cells = c.dim(c.input(1), declares(c, "time_major") and not c.attr_bool("time_major"))
    width, features = c.dim(c.input(1), 2), c.dim(c.input(0), 2)
    cdef bint projects = declares(c, "num_proj") and c.attr_int("num_proj") > 0
    units = c.dim(c.input(2), 2) if projects else width
    cdef bint may_skip = c.attr_is("input_mode", "auto_select") and features == units
    if may_skip or c.attr_is("input_mode", "skip_input"):
        features = Dim.ZERO
    # The first layer reads the input, each later one reads all directions, and each cell reads itself.
    read = c.multiply(directions, c.add(features, c.multiply(c.subtract(cells, directions), width)))
    read = c.multiply(size(gates), c.add(read, c.multiply(cells, width)))
    weights = c.multiply(units, c.add(read, c.multiply(cells, width) if projects else Dim.ZERO))
    steps = number(passes)
    multiply_by_axes(c, &steps, c.input(0), 0, 2)
    return recur(c, work, steps, weights, c.multiply(cells, units), gates)


cdef Rows[OpCost] costs
cdef dict by_name = {}  # It maps an op's name to an index of `costs`.
cdef list by_word = []  # It pairs a part of a name with an index of `costs`.


cdef int register(CostRule rule, int64_t factor, str names) except -1:
    """The name "*word" stands for each op with that word in its name. Whole names and earlier words win."""
    id = costs.push(OpCost(rule, factor))
    for name in names.split():
        if name.startswith("*"):
            by_word.append((name[1:], id))
        else:
            by_name[name] = id
    return 0


cdef OpCost cost_of_op(str name) except *:
    cdef OpCost found = OpCost(NULL, 0)
    for prefix in ("__MklDummy", "_MklNative", "_Mkl", "_", "Resource"):
        name = name.removeprefix(prefix)
    id = by_name.get(name)
    if id is None:
        id = next((id for word, id in by_word if word in name), None)
    if id is not None:
        found = costs[id]
    if found.rule in (matmul, convolution, depthwise):  # The name lists the ops that are fused in.
        found.factor = sum([word in name for word in ("Bias", "Sum", "Relu", "quantize")])
    return found


def has_cost_rule(str op not None):
    return cost_of_op(op).rule != NULL


# These multiply and add.
register(NULL, 0, "SparseMatrixSparseMatMul")
register(sparse_times_dense, 0, "SparseTensorDenseMatMul")
register(csr_times_dense, 0, "SparseMatrixMatMul")
register(embedding_product, 0, "*XlaSparseDenseMatmul")
register(tridiagonal_product, 0, "TridiagonalMatMul")
register(nearest_neighbours, 0, "NearestNeighbors")
register(matmul, 0, "*MatMul RiscDot UniformQuantizedDot UniformQuantizedDotHybrid")
register(xla_dot, 0, "XlaDot XlaDotV2")
register(einsum, 0, "Einsum XlaEinsum")
register(input_gradient, 2, "DepthwiseConv2dNativeBackpropInput")
register(filter_gradient, 2, "DepthwiseConv2dNativeBackpropFilter")
register(input_gradient, -1, "*Conv2DBackpropInput *Conv3DBackpropInput")
register(filter_gradient, -1, "*Conv2DBackpropFilter *Conv3DBackpropFilter")
register(depthwise, 0, "*DepthwiseConv2")
register(convolution, 0, "Conv RiscConv *Conv2D *Conv3D")
register(general_convolution, XLA_KERNEL_OUTPUTS, "XlaConv XlaConvV2")
register(general_convolution, UNIFORM_KERNEL_OUTPUTS, "*UniformQuantizedConvolution")
register(lstm_block, 1, "LSTMBlockCell BlockLSTM BlockLSTMV2")
register(lstm_block, 2, "BlockLSTMGrad BlockLSTMGradV2")
register(per_second_input, 12, "LSTMBlockCellGrad")  # It leaves the products to other nodes.
register(gru_cell, 0, "GRUBlockCell GRUBlockCellGrad")
register(cudnn_rnn, 1, "CudnnRNN CudnnRNNV2 CudnnRNNV3")
register(cudnn_rnn, 2, "*CudnnRNNBackprop")

# These do other arithmetic.
register(per_output, 1, """
    Abs Acos Acosh Add AddV2 Angle ApproximateEqual Asin Asinh Atan Atan2 Atanh *Bessel Betainc BiasAdd
    BiasAddV1 BitwiseAnd BitwiseOr BitwiseXor Bucketize Ceil ComplexAbs Conj Cos Cosh Dawsn Digamma Div
    DivNoNan Elu Equal Erf Erfc Erfinv Exp Expint Expm1 Floor FloorDiv FloorMod FresnelCos FresnelSin Greater
    GreaterEqual Igamma IgammaGradA Igammac Inv Invert IsFinite IsInf IsNan LeakyRelu LeftShift Less LessEqual
    Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod Mul MulNoNan Ndtri Neg NextAfter
    NotEqual Polygamma PopulationCount Pow RealDiv Reciprocal Relu Relu6 RightShift Rint Round Rsqrt Selu
    Sigmoid Sign Sin Sinh Softplus Softsign Spence Sqrt Square Sub Tan Tanh TruncateDiv TruncateMod Xdivy
    Xlog1py Xlogy Zeta QuantizedAdd QuantizedBiasAdd QuantizedMul *QuantizedRelu UniformQuantizedAdd
    SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul LinSpace LeakyReluGrad Relu6Grad ReluGrad
    RandomGammaGrad
""")
register(per_output, 2, """
    ClipByValue SquaredDifference Swish UniformQuantizedClipByValue Dequantize XlaDequantize UniformDequantize
    QuantizeV2 UniformQuantize Requantize RequantizePerChannel UniformRequantize QuantizeDownAndShrinkRange
    BatchNormWithGlobalNormalization QuantizedBatchNormWithGlobalNormalization EluGrad InvGrad ReciprocalGrad
    RsqrtGrad SeluGrad SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad TanhGrad
""")
register(per_output, 3, "AdjustContrast AdjustContrastv2 Cross FusedMish")
register(per_output, 4, "*FakeQuantWith *QuantizeAndDequantize")
register(per_output, 5, "Softmax LogSoftmax SparseSoftmax")
register(per_output, 6, "AdjustHue AdjustSaturation HSVToRGB RGBToHSV")
register(per_output, 8, "LayerNorm FusedInstanceNorm QuantizedInstanceNorm")
register(per_output, 9, "ResizeBilinear QuantizedResizeBilinear CropAndResize *ImageProjectiveTransform")
register(per_output, 35, "ResizeBicubic")
register(per_input, 1, """
    All Any ArgMax ArgMin Max Mean Min Prod Sum Cumprod Cumsum BiasAddGrad TopK TopKV2 ApproxTopK InTopK
    InTopKV2 NthElement CTCGreedyDecoder RequantizationRange RequantizationRangePerChannel HistogramFixedWidth
    SegmentMax SegmentMaxV2 SegmentMean SegmentMin SegmentMinV2 SegmentProd SegmentProdV2 SegmentSum
    SegmentSumV2 UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Bincount
    DenseBincount ResizeArea ResizeNearestNeighborGrad FractionalAvgPool FractionalMaxPool TileGrad
    Multinomial StatelessMultinomial TopKUnique TopKWithUnique FractionalMaxPoolGrad
""")
register(per_input, 2, "EuclideanNorm L2Loss")
register(per_input, 3, "CumulativeLogsumexp")
register(per_input, 8, "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")
register(per_input, 9, "ResizeBilinearGrad CropAndResizeGradBoxes CropAndResizeGradImage")
register(per_input, 10, "*FusedBatchNormGrad BatchNormWithGlobalNormalizationGrad")
register(per_input, 35, "ResizeBicubicGrad")
register(per_second_input, 1, """
    AssignAdd AssignAddVariableOp AssignSub AssignSubVariableOp SparseReduceMax SparseReduceMaxSparse
    SparseReduceSum SparseReduceSumSparse SparseTensorDenseAdd RaggedBincount
""")
register(per_last_input, 1, """
    InplaceAdd InplaceSub ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterSub ScatterNdAdd
    ScatterNdMax ScatterNdMin ScatterNdNonAliasingAdd ScatterNdSub TensorScatterAdd TensorScatterMax
    TensorScatterMin TensorScatterSub
""")
register(per_gradient, 2, "ApplyGradientDescent")
register(per_gradient, 4, "*ApplyMomentum *ApplyKerasMomentum")
register(per_gradient, 10, """
    *ApplyAda *ApplyAddSign *ApplyCenteredRMSProp *ApplyFtrl *ApplyPowerSign *ApplyProximal *ApplyRMSProp
""")
register(add_all, 0, "AddN AccumulateNV2")
register(chain_of_ops, 0, "UnaryOpsComposition")
register(batch_norm, 0, "*FusedBatchNorm")
register(local_norm, 1, "LRN")
register(local_norm, 2, "LRNGrad")
register(pool_gradient, 0, "AvgPoolGrad AvgPool3DGrad *MaxPoolGrad *MaxPool3DGrad")
register(pool, 0, """
    AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax QuantizedAvgPool *QuantizedMaxPool
""")
register(dilation, 0, "*Dilation2D")
register(sparse_segments, 0, "*SparseSegment")
register(fourier, 1, "FFT IFFT RFFT IRFFT")
register(fourier, 2, "FFT2D IFFT2D RFFT2D IRFFT2D")
register(fourier, 3, "FFT3D IFFT3D RFFT3D IRFFT3D")
register(factorisation, 1, "Cholesky")
register(factorisation, 2, "Lu MatrixDeterminant LogMatrixDeterminant")
register(factorisation, 6, "MatrixInverse")
register(solve, 0, "MatrixSolve MatrixTriangularSolve")

# These have the word of a free op in their names, but do arithmetic.
register(NULL, 0, "*BoostedTrees")

# These move, select, convert or draw numbers. An op that reads no floats needs no entry.
register(free, 0, """
    *Assign *Barrier *Concat *Dataset *Debug *Diag *Enqueue *Gather *Identity *Iterator *LookupTable *Optional
    *Parse *Ragged *Random *Save *Stack *Stage *Summary *TensorArray *TensorList *TensorMap *Truncated *Unique
    *BatchToSpace *SpaceToBatch *Split *Reshape *Relayout *Copy *Send *Serialize *Encode *Sharding
    *Partitioned *Replicated *InitializeTable *CudnnRNNCanonical *CudnnRNNParams *SparseFillEmptyRows
    *CheckNumerics AsString Assert ArrayToList Batch Bitcast BroadcastTo Cast Complex ConjugateTranspose
    DecodeCSV DepthToSpace DrawBoundingBoxes DrawBoundingBoxesV2 DynamicPartition DynamicStitch EagerConst
    EnsureShape Exit ExpandDims ExtractImagePatches ExtractVolumePatches Fill GuaranteeConst HostCast Imag
    InplaceUpdate ListDiff ListToArray LowerBound MatrixBandPart MirrorPad MirrorPadGrad OneHot OnesLike Pack
    Pad PadV2 ParallelDynamicStitch PlaceholderWithDefault PreventGradient Print Range Rank Real
    ResizeNearestNeighbor Retval DeviceRetval Reverse ReverseSequence ReverseV2 Roll ScatterNd ScatterNdUpdate
    ScatterUpdate Select SelectV2 Shape ShapeN Size Slice SpaceToDepth SparseReorder SparseSlice SparseToDense
    SparseTensorToCSRSparseMatrix DenseToCSRSparseMatrix Squeeze StridedSlice StridedSliceGrad StringFormat
    TensorScatterUpdate TensorStridedSliceUpdate Tile ToBool Transpose Unbatch Unpack UpperBound
    XlaDynamicSlice XlaDynamicUpdateSlice XlaOptimizationBarrier XlaPad XlaReducePrecision ZerosLike
    IsVariableInitialized
""")

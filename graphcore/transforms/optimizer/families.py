"""The groups of ops that several rewrites treat alike."""

ADDS = ("Add", "AddV2")
DIVISIONS = ("Div", "RealDiv")
BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
BATCH_PRODUCTS = ("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
TRANSPOSED_CONVOLUTIONS = ("Conv2DBackpropInput", "Conv3DBackpropInputV2")
CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", *TRANSPOSED_CONVOLUTIONS)
# The second input of each of these is its weights.
LINEAR_OPS = (*CONVOLUTIONS, *BATCH_PRODUCTS, "MatMul", "Einsum")
RESHAPES = ("ExpandDims", "Reshape", "Squeeze")
REDUCTIONS = ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")
ZERO_PADS = ("Pad", "PadV2")
PADS = (*ZERO_PADS, "MirrorPad")

# TensorFlow can always broadcast and pad this many axes. With more, it depends on their order.
MOST_AXES = 5

# Each element of the result depends only on the same element of the inputs, which may broadcast.
UNARY = (
    *("Abs", "Cast", "Ceil", "Cos", "Elu", "Erf", "Erfc", "Exp", "Expm1", "Floor", "IsFinite", "IsNan"),
    *("LeakyRelu", "Log", "Log1p", "LogicalNot", "Neg", "Reciprocal", "Relu", "Relu6", "Rint", "Round"),
    *("Rsqrt", "Selu", "Sigmoid", "Sign", "Sin", "Softplus", "Softsign", "Sqrt", "Square", "Tanh"),
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Inv", "IsInf", "Sinh", "Tan"),
)
BINARY = (
    *ADDS,
    *DIVISIONS,
    *("DivNoNan", "FloorDiv", "FloorMod", "Greater", "GreaterEqual", "Less", "LessEqual", "LogicalAnd"),
    *("LogicalOr", "Maximum", "Minimum", "Mul", "MulNoNan", "Pow", "SquaredDifference", "Sub"),
    *("Atan2", "Mod", "TruncateDiv", "TruncateMod", "Xdivy", "Xlog1py", "Xlogy"),
)

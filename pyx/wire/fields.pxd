"""Field numbers of TensorFlow's messages, and the numbers of its dtypes."""

cdef enum:  # GraphDef
    GRAPH_NODE = 1
    GRAPH_LIBRARY = 2
    GRAPH_VERSIONS = 4
    GRAPH_DEBUG_INFO = 5

cdef enum:  # VersionDef
    VERSION_PRODUCER = 1
    VERSION_MIN_CONSUMER = 2
    VERSION_BAD_CONSUMERS = 3

cdef enum:  # NodeDef
    NODE_NAME = 1
    NODE_OP = 2
    NODE_INPUT = 3
    NODE_DEVICE = 4
    NODE_ATTR = 5

cdef enum:  # an entry of any map
    ENTRY_KEY = 1
    ENTRY_VALUE = 2

cdef enum:  # NameAttrList
    FUNC_NAME = 1
    FUNC_ATTR = 2

cdef enum:  # TensorShapeProto
    SHAPE_DIM = 2
    SHAPE_UNKNOWN_RANK = 3
    DIM_SIZE = 1

cdef enum:  # TensorProto
    TENSOR_DTYPE = 1
    TENSOR_SHAPE = 2
    TENSOR_CONTENT = 4
    TENSOR_FLOATS = 5
    TENSOR_DOUBLES = 6
    TENSOR_INTS = 7
    TENSOR_STRINGS = 8
    TENSOR_COMPLEX64S = 9
    TENSOR_INT64S = 10
    TENSOR_BOOLS = 11
    TENSOR_COMPLEX128S = 12
    TENSOR_HALVES = 13
    TENSOR_UINT32S = 16
    TENSOR_UINT64S = 17
    TENSOR_FLOAT8S = 18

cdef enum:  # FunctionDefLibrary
    LIBRARY_FUNCTION = 1
    LIBRARY_GRADIENT = 2
    LIBRARY_REGISTERED_GRADIENT = 3
    REGISTERED_FUNCTION = 1
    REGISTERED_OP_TYPE = 2
    GRADIENT_OF = 1
    GRADIENT_FUNCTION = 2

cdef enum:  # FunctionDef
    FUNCTION_SIGNATURE = 1
    FUNCTION_NODE = 3
    FUNCTION_RET = 4
    FUNCTION_ATTR = 5
    FUNCTION_CONTROL_RET = 6

cdef enum:  # OpList and OpDef
    OP_LIST_OP = 1
    OP_NAME = 1
    OP_INPUT = 2
    OP_OUTPUT = 3
    OP_ATTR = 4
    OP_DEPRECATION = 8
    OP_IS_STATEFUL = 17
    DEPRECATION_VERSION = 1

cdef enum:  # OpDef.ArgDef
    ARG_NAME = 1
    ARG_TYPE = 3
    ARG_TYPE_ATTR = 4
    ARG_NUMBER_ATTR = 5
    ARG_TYPE_LIST_ATTR = 6
    ARG_IS_REF = 16

cdef enum:  # OpDef.AttrDef
    ATTR_NAME = 1
    ATTR_TYPE = 2
    ATTR_DEFAULT = 3
    ATTR_HAS_MINIMUM = 5
    ATTR_MINIMUM = 6
    ATTR_ALLOWED = 7

cdef enum:  # DataType
    DT_INVALID = 0
    DT_FLOAT = 1
    DT_DOUBLE = 2
    DT_INT32 = 3
    DT_UINT8 = 4
    DT_INT16 = 5
    DT_INT8 = 6
    DT_STRING = 7
    DT_INT64 = 9
    DT_BOOL = 10
    DT_BFLOAT16 = 14
    DT_UINT16 = 17
    DT_HALF = 19
    DT_RESOURCE = 20
    DT_VARIANT = 21
    DT_UINT32 = 22
    DT_UINT64 = 23
    DT_LAST = 33
    DT_REF = 100  # added to a dtype's number for a reference to it


cdef inline bint is_integer(int dtype) noexcept nogil:
    return (
        DT_INT32 <= dtype <= DT_INT8 or dtype == DT_INT64 or dtype == DT_UINT16
        or DT_UINT32 <= dtype <= DT_UINT64
    )


cdef inline int base_dtype(int dtype) noexcept nogil:
    return dtype - DT_REF if dtype > DT_REF else dtype

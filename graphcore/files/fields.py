"""The numbers of the protobuf fields that are read or written without protobuf."""

META_GRAPHS = 2  # SavedModel
META_INFO, GRAPH_DEF, SIGNATURES = 1, 2, 5  # MetaGraphDef
OP_LIST, TAGS = 2, 4  # MetaInfoDef
INPUTS, OUTPUTS = 1, 2  # SignatureDef
NAME, SPARSE, COMPOSITE = 1, 4, 5  # TensorInfo
SPARSE_NAMES = (1, 2, 3)  # TensorInfo.CooSparse
COMPONENTS = 2  # TensorInfo.CompositeTensor
TEXT = 2  # AttrValue
KEY, VALUE = 1, 2  # an entry of a map


def head(number: int, size: int) -> bytes:
    """Returns what goes before the bytes of a length-delimited field."""
    return _varint(number << 3 | 2) + _varint(size)


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])

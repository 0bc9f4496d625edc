"""Takes a SavedModel or MetaGraphDef apart without protobuf, leaving the graph where it lies."""

from graphcore._core.wire.reader import top_fields
from graphcore._core.wire.validation import DamagedMessage

MOST_FIELDS = 1_000_000  # of one message; a meta graph has one for each signature, collection and asset

_META_GRAPHS = 2  # of SavedModel
_META_INFO, _GRAPH_DEF, _SIGNATURES = 1, 2, 5  # of MetaGraphDef
_OP_LIST, _TAGS = 2, 4  # of MetaInfoDef
_INPUTS, _OUTPUTS = 1, 2  # of SignatureDef
_NAME, _SPARSE, _COMPOSITE = 1, 4, 5  # of TensorInfo
_SPARSE_NAMES = (1, 2, 3)
_COMPONENTS = 2
_KEY, _VALUE = 1, 2


class _Fields:
    """The length-delimited fields of a message."""

    def __init__(self, message: memoryview) -> None:
        fields, is_cut_short = top_fields(message, MOST_FIELDS + 1)
        if is_cut_short:
            raise DamagedMessage("a field runs past the end of its message")
        if fields and not fields[-1][0]:
            raise DamagedMessage("a field is garbled")
        if len(fields) > MOST_FIELDS:
            raise DamagedMessage(f"a message has more than {MOST_FIELDS} fields")
        self.all = [(number, value) for number, value in fields if isinstance(value, memoryview)]

    def each(self, *numbers: int) -> list[memoryview]:
        return [value for number, value in self.all if number in numbers]

    def message(self, number: int) -> memoryview:
        """Protobuf merges a message that comes in parts, and so does joining them."""
        parts = self.each(number)
        return parts[0] if len(parts) == 1 else memoryview(b"".join(parts))

    def texts(self, *numbers: int) -> list[str]:
        try:
            return [str(value, "utf-8") for value in self.each(*numbers)]
        except UnicodeDecodeError:
            raise DamagedMessage("it holds text that is not UTF-8") from None

    def map(self, number: int) -> dict[str, memoryview]:
        entries = map(_Fields, self.each(number))
        return {"".join(entry.texts(_KEY)[-1:]): entry.message(_VALUE) for entry in entries}


class MetaGraph:
    """A binary MetaGraphDef. Everything here raises DamagedMessage on bad bytes."""

    def __init__(self, message: memoryview) -> None:
        self._fields = _Fields(message)
        self._info = _Fields(self._fields.message(_META_INFO))
        self.tags = frozenset(self._info.texts(_TAGS))

    def graph_def(self) -> memoryview | None:
        return self._fields.message(_GRAPH_DEF) if self._fields.each(_GRAPH_DEF) else None

    def op_list(self) -> bytes:
        return bytes(self._info.message(_OP_LIST))

    def signatures(self) -> dict[str, bytes]:
        return {name: bytes(signature) for name, signature in self._fields.map(_SIGNATURES).items()}

    def without_graph(self) -> bytes:
        return b"".join(
            field_head(number, len(value)) + value
            for number, value in self._fields.all
            if number != _GRAPH_DEF
        )


def meta_graphs_of(saved_model: memoryview) -> list[MetaGraph]:
    return [MetaGraph(message) for message in _Fields(saved_model).each(_META_GRAPHS)]


def choose(meta_graphs: list[MetaGraph], tags: frozenset[str] | None, label: str) -> MetaGraph:
    if tags is None and len(meta_graphs) == 1:
        return meta_graphs[0]
    wanted = frozenset(["serve"]) if tags is None else tags
    for meta_graph in meta_graphs:
        if meta_graph.tags == wanted:
            return meta_graph
    choices = " or ".join(str(sorted(meta_graph.tags)) for meta_graph in meta_graphs) or "nothing"
    raise ValueError(f"{label} has no meta graph tagged {sorted(wanted)}. Its tags can be {choices}.")


def tensors_of(signature: bytes) -> list[str]:
    """The name of every tensor in a SignatureDef, with the parts of sparse and composite ones."""
    fields = _Fields(memoryview(signature))
    infos = [*fields.map(_INPUTS).values(), *fields.map(_OUTPUTS).values()]
    names = []
    for message in infos:  # grows as composite tensors are met
        info = _Fields(message)
        names += info.texts(_NAME)[-1:] + _Fields(info.message(_SPARSE)).texts(*_SPARSE_NAMES)
        infos += _Fields(info.message(_COMPOSITE)).each(_COMPONENTS)
    return [name for name in names if name]


def field_head(number: int, size: int) -> bytes:
    """What goes before the bytes of a length-delimited field."""
    return _varint(number << 3 | 2) + _varint(size)


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])

"""Takes a SavedModel or MetaGraphDef apart without protobuf, leaving the graph where it lies."""

from graphcore._core.base.limits import MAX_FIELDS, MAX_NESTING
from graphcore._core.wire.reader import top_fields
from graphcore._core.wire.validation import DamagedMessage
from graphcore.files import fields


class _Fields:
    """The length-delimited fields of a message."""

    def __init__(self, message: memoryview) -> None:
        found, is_cut_short = top_fields(message, MAX_FIELDS + 1)
        if is_cut_short:
            raise DamagedMessage("a field runs past the end of its message")
        if found and not found[-1][0]:
            raise DamagedMessage("a field is garbled")
        if len(found) > MAX_FIELDS:
            raise DamagedMessage(f"a message has more than {MAX_FIELDS} fields")
        self.all = [(number, value) for number, value in found if isinstance(value, memoryview)]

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
        return {"".join(entry.texts(fields.KEY)[-1:]): entry.message(fields.VALUE) for entry in entries}


class MetaGraph:
    """A binary MetaGraphDef. Everything here raises DamagedMessage on bad bytes."""

    def __init__(self, message: memoryview) -> None:
        self._fields = _Fields(message)
        self._info = _Fields(self._fields.message(fields.META_INFO))
        self.tags = frozenset(self._info.texts(fields.TAGS))

    def graph_def(self) -> memoryview | None:
        return self._fields.message(fields.GRAPH_DEF) if self._fields.each(fields.GRAPH_DEF) else None

    def op_list(self) -> bytes:
        return bytes(self._info.message(fields.OP_LIST))

    def signatures(self) -> dict[str, bytes]:
        return {name: bytes(signature) for name, signature in self._fields.map(fields.SIGNATURES).items()}

    def without_graph(self) -> bytes:
        rest = ((number, value) for number, value in self._fields.all if number != fields.GRAPH_DEF)
        return b"".join(fields.head(number, len(value)) + value for number, value in rest)


def meta_graphs_of(saved_model: memoryview) -> list[MetaGraph]:
    return [MetaGraph(message) for message in _Fields(saved_model).each(fields.META_GRAPHS)]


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
    """Returns the name of every tensor in a SignatureDef, with the parts of sparse and composite ones."""
    found = _Fields(memoryview(signature))
    infos = [*found.map(fields.INPUTS).values(), *found.map(fields.OUTPUTS).values()]
    names, depth = [], 0
    while infos:  # Each round takes the components of the composite tensors of the one before.
        if (depth := depth + 2) > MAX_NESTING:
            raise DamagedMessage(f"its messages are nested more than {MAX_NESTING} deep")
        level, infos = map(_Fields, infos), []
        for info in level:
            names += info.texts(fields.NAME)[-1:]
            names += _Fields(info.message(fields.SPARSE)).texts(*fields.SPARSE_NAMES)
            infos += _Fields(info.message(fields.COMPOSITE)).each(fields.COMPONENTS)
    return [name for name in names if name]

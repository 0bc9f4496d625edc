"""Tells what a file is from a few of its bytes."""

from graphcore._core.wire.reader import top_fields

GRAPH_DEF, META_GRAPH_DEF, SAVED_MODEL = "GraphDef", "MetaGraphDef", "SavedModel"
CHECKPOINT = "checkpoint"
EVENT_FILE, TFJS_MODEL = "TensorBoard event file", "TensorFlow.js graph model"
HEAD_SIZE = 1 << 17  # more than the longest name that a binary graph can start with

_FIELDS_SEEN = 32
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\f\r"))
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
_RIEGELI_MAGIC = bytes.fromhex("83af70d10d884a3f")
_UTF16 = "UTF-16 or UTF-32 text. Save it as UTF-8"
_MAGICS = (
    (4, b"TFL3", "a TensorFlow Lite (TFLite) model. Open the model that it was converted from"),
    (0, b"\x89HDF\r\n\x1a\n", "an HDF5 file, such as a Keras .h5 model. Export it as a SavedModel"),
    (0, b"PK\x03\x04", "a zip archive, such as a .keras or PyTorch file. Unpack or export the model"),
    (257, b"ustar", "a tar archive. Unpack it first"),
    (0, b"\x1f\x8b", "a gzip file inside a gzip file. Unpack it first"),
    (0, b"BZh", "a bzip2 file. Unpack it first"),
    (0, b"\xfd7zXZ\0", "an xz file. Unpack it first"),
    (0, b"\x28\xb5\x2f\xfd", "a Zstandard file. Unpack it first"),
    (0, _RIEGELI_MAGIC, "a Riegeli file, such as a SavedModel in chunks (.cpb). Save it as saved_model.pb"),
    (0, b"\x93NUMPY", "a numpy array"),
    (0, b"\xff\xfe", _UTF16),
    (0, b"\xfe\xff", _UTF16),
    (0, b"\0\0\xfe\xff", _UTF16),
)
_OPENINGS = (
    (b"version https://git-lfs", "a Git LFS pointer. Fetch the real file with `git lfs pull`"),
    (b"<?xml", "an XML document"),
    (b"<", "an HTML page. The download probably fetched a page about the file"),
    (b"[", "a file of settings, or a JSON list such as a manifest of weights"),
)


def is_text(content: memoryview) -> bool:
    """A binary graph always has a control character early on: the tag of its first op."""
    heads = (bytes(content[:size]) for size in (64, HEAD_SIZE))
    return all(len(head.translate(None, _CONTROL_BYTES)) == len(head) for head in heads)


def is_json(content: memoryview) -> bool:
    return bytes(content[:4096]).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")


def starts_v1_checkpoint(head: bytes) -> bool:
    """Its first entry has an empty key and then a message, where that of a V2 index has a number."""
    if not head.startswith(b"\0"):
        head = _snappy_literal(head)
    return head.startswith(b"\0\0") and head[2:3] != b"\0" and _after_varint(head[2:]).startswith(b"\x0a")


def _snappy_literal(block: bytes) -> bytes:
    """A compressed block has its size, and then a tag and perhaps a length before its first plain bytes."""
    rest = _after_varint(block)
    return rest[1 + max(rest[0] // 4 - 59, 0) :] if rest and rest[0] % 4 == 0 else b""


def _after_varint(head: bytes) -> bytes:
    return head.lstrip(bytes(range(128, 256)))[1:]


def binary_kind(content: memoryview) -> str | None:
    """Tells which of the three messages the content is, or is the start of."""
    if _has_nodes(content):
        return GRAPH_DEF
    if _is_meta_graph(content):
        return META_GRAPH_DEF
    if any(map(_is_meta_graph, _parts(content, 2))):
        return SAVED_MODEL
    return GRAPH_DEF if _fits_graph_def(content) else None


def foreign_format(content: memoryview) -> str | None:
    """Says what the content is instead of a graph, with advice, if it is a format that we know."""
    head = bytes(content[:512])
    for offset, magic, description in _MAGICS:
        if head.startswith(magic, offset):
            return description
    if content[-8:] == _TABLE_MAGIC:
        return "a checkpoint's index or weights. A checkpoint keeps its graph in the .meta file"
    if is_text(content):
        opening = head.removeprefix(b"\xef\xbb\xbf").lstrip()
        return next((description for start, description in _OPENINGS if opening.startswith(start)), None)
    if len(head) >= 8 and any(head[at:8:2].isalpha() and not any(head[1 - at : 8 : 2]) for at in (0, 1)):
        return _UTF16
    if head.startswith(b"\x08") and _parts(content, 7):
        return "an ONNX model"
    return None


def failed_download(head: bytes) -> str | None:
    """Describes a Git LFS pointer or a web page that was saved in place of a file of raw bytes."""
    opening = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    is_stand_in = opening.startswith((b"version https://git-lfs", b"<!doctype html", b"<html"))
    return foreign_format(memoryview(head)) if is_stand_in else None


def _parts(message: memoryview, field: int, among: int = _FIELDS_SEEN) -> list[memoryview]:
    fields, _ = top_fields(message, among)
    return [value for number, value in fields if number == field and isinstance(value, memoryview)]


def _has_word(message: memoryview, field: int) -> bool:
    """Tells whether the field holds text rather than a message, which would show a control character."""
    return any(part and min(part[:16]) >= 32 for part in _parts(message, field))


def _has_nodes(message: memoryview) -> bool:
    return any(_has_word(node, 2) for node in _parts(message, 1, among=6))


def _is_meta_graph(message: memoryview) -> bool:
    return any(map(_has_nodes, _parts(message, 2))) or any(map(_is_meta_info, _parts(message, 1, among=1)))


def _is_meta_info(message: memoryview) -> bool:
    has_op_list = any(_has_word(op, 1) for ops in _parts(message, 2) for op in _parts(ops, 1, among=1))
    has_tags = _has_word(message, 4) and not _has_word(message, 1)
    return has_op_list or has_tags or _has_word(message, 5)


def _fits_graph_def(message: memoryview) -> bool:
    """Recognises a graph that has no nodes, or whose first nodes have no op."""
    fields, is_cut_short = top_fields(message, _FIELDS_SEEN)
    if not fields or not all(
        1 <= number <= 5 and isinstance(value, int) == (number == 3) for number, value in fields
    ):
        return False
    nodes = _parts(message, 1)
    return all(_has_word(node, 1) or not node for node in nodes) and (bool(nodes) or not is_cut_short)

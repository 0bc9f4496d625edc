"""Writing a graph to a file."""

import os
import warnings
from collections.abc import Iterable, Sequence

from graphcore._core.base.limits import LARGEST_MESSAGE
from graphcore.files import locating, sniffing
from graphcore.files.atomic import atomic_writer
from graphcore.files.content import GZIP_MAGIC
from graphcore.files.endings import names_text, require_graph_ending

_CHUNK = 1 << 24  # bounds the wait for Ctrl-C
_META_GRAPH_ENDINGS = (".meta", ".meta.txt", ".meta.pbtxt")


def save_graph_def(path: str | os.PathLike[str], pieces: Sequence[bytes | bytearray | memoryview]) -> None:
    """Writes the binary GraphDef that `pieces` spell: as text for .pbtxt and the like, gzipped for .gz."""
    path = os.fsdecode(path)
    if kind := kind_belonging_at(path):
        raise ValueError(
            f"{path} is the place of a {kind}, and a bare GraphDef has no signatures, tags or variables. "
            "Save it under another name, or use export_saved_model or export_meta_graph."
        )
    require_graph_ending(path, sniffing.GRAPH_DEF)
    views = [memoryview(piece) for piece in pieces]
    size = sum(view.nbytes for view in views)
    if names_text(path):
        if size > LARGEST_MESSAGE:
            raise ValueError(f"Cannot write {path}: text is limited to graphs of 2 GiB. Save it as binary.")
        from graphcore.files.text import binary_to_text

        text, is_whole = binary_to_text(b"".join(views), sniffing.GRAPH_DEF)
        views = [text]
        if not is_whole:
            message = (
                f"{path} leaves out fields of another TensorFlow release, which only a binary file can hold."
            )
            warnings.warn(message, stacklevel=3)
    elif size > LARGEST_MESSAGE:
        message = f"{path} holds {size:,} bytes. graphcore can load it, but TensorFlow reads at most 2 GiB."
        warnings.warn(message, stacklevel=3)
    write_file(path, views)


def write_file(path: str, views: Sequence[memoryview]) -> None:
    """Writes the views end to end, atomically. A name that ends in .gz is gzipped."""
    chunks: Iterable[bytes | memoryview] = (
        view[start : start + _CHUNK] for view in views for start in range(0, len(view), _CHUNK)
    )
    if path.lower().endswith(".gz"):
        from graphcore.files.compression import gzipped

        chunks = gzipped(chunks)
    with atomic_writer(path) as stream:
        stream.writelines(chunks)


def kind_belonging_at(path: str) -> str | None:
    """Returns the kind that the name calls for or the file now holds, if that is more than a GraphDef."""
    return _kind_expected_at(path) or _kind_stored_at(path)


def _kind_expected_at(path: str) -> str | None:
    for spelling in (path, os.path.realpath(path)):
        name = os.path.basename(spelling).lower()
        if name in locating.SAVED_MODEL_NAMES or locating.saved_model_in(spelling):
            return sniffing.SAVED_MODEL
        if name.removesuffix(".gz").endswith(_META_GRAPH_ENDINGS):
            return sniffing.META_GRAPH_DEF
    return None


def _kind_stored_at(path: str) -> str | None:
    """Returns the kind of the file that is there now, if it holds more than a GraphDef."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as stream:
        start = stream.read(sniffing.HEAD_SIZE)
    if start.startswith(GZIP_MAGIC):
        from graphcore.files.compression import gunzip_head

        start = gunzip_head(start, sniffing.HEAD_SIZE)
    head = memoryview(start)
    if sniffing.is_text(head):
        from graphcore.files.text import text_kind

        kind = text_kind(head)
    else:
        kind = sniffing.binary_kind(head)
    return None if kind == sniffing.GRAPH_DEF else kind

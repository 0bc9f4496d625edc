"""Takes the last graph out of a TensorBoard event file, and finds that file in a folder of logs."""

import os
import struct
import warnings
from contextlib import suppress

from graphcore._core.checkpoints.events import find_graph
from graphcore.files import sniffing
from graphcore.files.content import read_content
from graphcore.files.records import HEADER_SIZE, starts_with_record
from graphcore.wording import some

_WALL_TIME = b"\x09"  # Every event starts with this tag.
_DEEPEST_RUN = 3


def holds_events(content: memoryview, label: str) -> bool:
    """Raises ValueError for a TFRecord file of any other kind."""
    head = bytes(content[:64])
    if b"brain.Event:" in head:
        return True
    if starts_with_record(head) and head[HEADER_SIZE : HEADER_SIZE + 1] not in (_WALL_TIME, b""):
        raise ValueError(f"{label} is not a TensorFlow graph: it is a TFRecord file of data.")
    return starts_with_record(head)


def last_graph(content: memoryview, label: str) -> tuple[str, memoryview]:
    """Returns the kind of message, and a copy of it."""
    graph, is_meta_graph, is_unfinished = _scan(content, label, stops_at_first=False)
    if graph is None:
        cause = (
            "It is cut short (truncated), or still being written."
            if is_unfinished
            else "The run wrote none, or wrote it to another file."
        )
        raise ValueError(f"{label} is a TensorBoard event file that holds no graph. {cause}")
    if is_unfinished:
        message = f"{label} ends within an event: it is still being written, or was cut short after a graph."
        warnings.warn(message, stacklevel=1)
    return sniffing.META_GRAPH_DEF if is_meta_graph else sniffing.GRAPH_DEF, memoryview(bytes(graph))


def newest_with_graph(folder: str) -> str | None:
    """Returns the folder's own event file that was started last, of those that hold a graph."""
    paths = (os.path.join(folder, name) for name in os.listdir(folder))
    started = [(time, path) for path in paths if (time := _start_time(path)) is not None]
    for _, path in sorted(started, reverse=True):
        if _scan(read_content(path, on_demand=True), path, stops_at_first=True)[0] is not None:
            return path
    return None


def only_run_with_graph(folder: str) -> str | None:
    """Looks into the folders of runs, as TensorBoard does. Just one of them must have a graph.

    Returns None if there are no event files at all.
    """
    import glob

    patterns = (os.path.join(*["*"] * depth, "*tfevents*") for depth in range(_DEEPEST_RUN + 1))
    names = (name for pattern in patterns for name in glob.glob(pattern, root_dir=folder))
    runs = sorted({os.path.dirname(os.path.join(folder, name)) for name in names})
    found = {run: path for run in runs if (path := newest_with_graph(run))}
    if len(found) > 1:
        raise ValueError(f"{folder} has several runs with a graph. Choose one of them: {some(found)}")
    if runs and not found:
        raise ValueError(
            f"{folder} has TensorBoard event files, but none holds a graph. "
            "The run wrote none, or its file is cut short."
        )
    return next(iter(found.values()), None)


def _scan(content: memoryview, label: str, stops_at_first: bool) -> tuple[memoryview | None, bool, bool]:
    try:
        return find_graph(content, stops_at_first)
    except ValueError as error:
        raise ValueError(
            f"{label} is a TensorBoard event file that is damaged or cut short: {error}."
        ) from None


def _start_time(path: str) -> float | None:
    """Returns None for any other kind of file. A damaged event file counts as the newest."""
    if not os.path.isfile(path):
        return None
    with suppress(OSError, struct.error), open(path, "rb") as stream:
        head = stream.read(64)
        if starts_with_record(head) and head.startswith(_WALL_TIME, HEADER_SIZE):
            return float(struct.unpack_from("<d", head, HEADER_SIZE + 1)[0])
        if b"brain.Event:" in head:
            return float("inf")
    return None

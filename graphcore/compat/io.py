"""`tf.io`: local files, and writing a graph to one."""

import os
import warnings
from typing import TYPE_CHECKING, Protocol

from google.protobuf.message import Message

from graphcore.files.atomic import atomic_writer
from graphcore.files.local_files import local_path, translated_errors
from graphcore.files.text import message_to_text

if TYPE_CHECKING:  # At run time `path_table` supplies these.
    from graphcore.compat import io_gfile
    from graphcore.compat.building.image import *  # noqa: F403
    from graphcore.compat.building.text import *  # noqa: F403
    from graphcore.compat.records import *  # noqa: F403

    gfile = io_gfile


class _Exportable(Protocol):
    def as_graph_def(self) -> Message: ...


def write_graph(
    graph_or_graph_def: Message | _Exportable,
    logdir: str | os.PathLike[str],
    name: str | os.PathLike[str],
    as_text: bool = True,
) -> str:
    """Writes a graph or any message to `name` in `logdir`, which is made if need be. Returns the path."""
    if isinstance(graph_or_graph_def, Message):
        message = graph_or_graph_def
    elif hasattr(graph_or_graph_def, "as_graph_def"):
        message = graph_or_graph_def.as_graph_def()
    else:
        raise TypeError(f"Expected a Graph or a message, not {type(graph_or_graph_def).__name__}.")
    path = os.path.join(logdir, name)
    if as_text:
        content, is_whole = message_to_text(message)
        if not is_whole:
            warnings.warn(f"{path} leaves out unknown fields, which only a binary file holds.", stacklevel=2)
    else:
        content = memoryview(message.SerializeToString(deterministic=True))
    with translated_errors(path):
        if not os.path.isdir(folder := local_path(logdir) or "."):
            os.makedirs(folder, exist_ok=True)
        with atomic_writer(local_path(path)) as stream:
            stream.write(content)
    return path

"""Writing a SavedModel's folder."""

import errno
import os
from collections.abc import Mapping, Sequence

from graphcore.files import fields
from graphcore.files.atomic import atomic_folder, atomic_writer, copy_files
from graphcore.files.content import LARGEST_MESSAGE
from graphcore.messages import MetaGraphDef, SavedModel


def write_saved_model(
    folder: str, meta_graph: MetaGraphDef, graph_def: Sequence[memoryview], assets: Mapping[str, str]
) -> None:
    """`graph_def` comes in pieces, and `assets` has the file to copy for each name within the folder."""
    if os.path.exists(folder) and not (os.path.isdir(folder) and not os.listdir(folder)):
        raise FileExistsError(errno.EEXIST, "A SavedModel is written only to a new or empty folder", folder)
    size = sum(piece.nbytes for piece in graph_def)
    head = meta_graph.SerializeToString(deterministic=True) + fields.head(fields.GRAPH_DEF, size)
    version = SavedModel(saved_model_schema_version=1).SerializeToString()
    head = version + fields.head(fields.META_GRAPHS, len(head) + size) + head
    if len(head) + size > LARGEST_MESSAGE:
        raise ValueError(f"Cannot export: the graph has {size:,} bytes, and TensorFlow reads at most 2 GiB.")
    with atomic_folder(folder) as temporary:
        os.mkdir(os.path.join(temporary, "variables"))
        copy_files(assets, temporary)
        with atomic_writer(os.path.join(temporary, "saved_model.pb")) as stream:
            stream.writelines([head, *graph_def])

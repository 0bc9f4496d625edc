"""Writing a SavedModel's folder."""

import errno
import os
import shutil
from collections.abc import Mapping, Sequence

from graphcore.files.atomic import atomic_folder, atomic_writer
from graphcore.files.content import LARGEST_MESSAGE
from graphcore.files.meta_graphs import field_head
from graphcore.messages import MetaGraphDef, SavedModel

_META_GRAPHS = 2  # of SavedModel
_GRAPH_DEF = 2  # of MetaGraphDef


def write_saved_model(
    folder: str, meta_graph: MetaGraphDef, graph_def: Sequence[memoryview], assets: Mapping[str, str]
) -> None:
    """`graph_def` comes in pieces, and `assets` has the file to copy for each name within the folder."""
    if os.path.exists(folder) and not (os.path.isdir(folder) and not os.listdir(folder)):
        raise FileExistsError(errno.EEXIST, "A SavedModel is written only to a new or empty folder", folder)
    size = sum(piece.nbytes for piece in graph_def)
    head = meta_graph.SerializeToString(deterministic=True) + field_head(_GRAPH_DEF, size)
    version = SavedModel(saved_model_schema_version=1).SerializeToString()
    head = version + field_head(_META_GRAPHS, len(head) + size) + head
    if len(head) + size > LARGEST_MESSAGE:
        raise ValueError(f"Cannot export: the graph has {size:,} bytes, and TensorFlow reads at most 2 GiB.")
    with atomic_folder(folder) as temporary:
        os.mkdir(os.path.join(temporary, "variables"))
        for name, source in assets.items():
            target = os.path.join(temporary, name)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copyfile(source, target)
        with atomic_writer(os.path.join(temporary, "saved_model.pb")) as stream:
            stream.writelines([head, *graph_def])

"""Rewrites a model as binary or text, with nothing else changed unless asked."""

from __future__ import annotations

import errno
import os
import warnings
from typing import Any, NamedTuple

from graphcore._core.analysis.defaults import require_well_formed, without_default_attrs
from graphcore._core.base.limits import LARGEST_MESSAGE
from graphcore._core.wire.validation import DamagedMessage
from graphcore.files import locating, sources
from graphcore.files.atomic import atomic_folder, copy_files
from graphcore.files.companions import ASSET_FOLDERS, COMPANIONS, files_within, require_not_input
from graphcore.files.endings import names_text, other_format_named, require_graph_ending
from graphcore.files.saving import kind_belonging_at, write_file
from graphcore.files.sniffing import GRAPH_DEF, SAVED_MODEL
from graphcore.files.sources import ChosenFunction, Source, explain_damage, open_whole, unwrapped
from graphcore.loading import load_source, open_chosen


class Conversion(NamedTuple):
    """What `convert` wrote."""

    path: str  # of the file with the graph
    kind: str  # "GraphDef", "MetaGraphDef" or "SavedModel"
    is_text: bool
    stripped_attrs: int
    left_behind: list[str]  # of "variables", "assets" and "signatures": what the source has and this lacks


def convert(
    source: sources.PathOrContent,
    path: str | os.PathLike[str],
    *,
    text: bool | None = None,
    strip_default_attrs: bool = False,
    graph_only: bool = False,
    tags: sources.Tags | ChosenFunction = None,
) -> Conversion:
    """Writes the same message again; the graph need not be valid. The name of `path` decides the format.

    A SavedModel that goes to a new folder takes its variables and assets along. `graph_only` writes the
    bare GraphDef of the meta graph with these `tags`. The graph of an event file or a TensorFlow.js model is
    written bare too, unless `path` is a folder or ends with `.meta`.
    """
    if tags is not None and not graph_only:
        raise ValueError("Tags choose the graph for graph_only; without it, every meta graph is converted.")
    opened = open_chosen(source, tags) if graph_only else open_whole(source)
    path = os.fsdecode(path)
    if opened.container and not graph_only and not path.removesuffix(".gz").endswith(".meta"):
        opened, graph_only = unwrapped(opened, None), True
        if (os.path.isdir(path) or not os.path.basename(path)) and not (text or strip_default_attrs):
            require_not_input(path, opened)
            load_source(opened).export_saved_model(path)
            return Conversion(os.path.join(path, "saved_model.pb"), SAVED_MODEL, False, 0, [])
    kind = GRAPH_DEF if graph_only else opened.kind
    if kind == SAVED_MODEL and _names_folder(path):
        if text is None:  # A folder gets the other format, unless the job is to strip attrs.
            text = opened.is_text if strip_default_attrs else not opened.is_text
        path = os.path.join(path, "saved_model.pbtxt" if text else "saved_model.pb")
        require_not_input(path, opened)
        _require_room(os.path.dirname(path), opened)
    is_text = names_text(path) if text is None else text
    _require_place(path, kind, is_text, opened)
    if text is None:
        require_graph_ending(path, kind)
    elif other := other_format_named(path):
        warnings.warn(f"{path} is named like {other}, but is a TensorFlow {kind}.", stacklevel=2)
    content, stripped = _content(opened, kind, is_text, strip_default_attrs)

    folder = locating.saved_model_folder(path) if kind == SAVED_MODEL else None
    if folder and _is_vacant(folder):
        companions = files_within(opened, COMPANIONS)
        with atomic_folder(os.path.dirname(path) or os.curdir) as temporary:
            copy_files(companions, temporary)
            write_file(os.path.join(temporary, os.path.basename(path)), [memoryview(content)])
        return Conversion(path, kind, is_text, stripped, [])
    is_at_home = bool(folder and opened.folder and os.path.samefile(folder, opened.folder))
    parts = {
        "variables": opened.checkpoint,
        "assets": files_within(opened, ASSET_FOLDERS),
        "signatures": opened.signatures,
    }
    write_file(path, [memoryview(content)])
    if folder:
        _warn_of_hidden_graphs(os.path.dirname(path))
    left_behind = [] if is_at_home else [part for part, present in parts.items() if present]
    return Conversion(path, kind, is_text, stripped, left_behind)


def _warn_of_hidden_graphs(folder: str) -> None:
    paths = [os.path.join(folder, name) for name in locating.SAVED_MODEL_NAMES]
    present = [path for path in paths if os.path.isfile(path)]
    for hidden in present[1:]:
        message = (
            f"The folder's graph is read from {present[0]}, so edits to {hidden} have no effect "
            "until you convert that file to the other one, or remove the other one."
        )
        warnings.warn(message, stacklevel=3)


def _names_folder(path: str) -> bool:
    return os.path.isdir(path) if os.path.exists(path) else not os.path.splitext(path)[1]


def _is_vacant(folder: str) -> bool:
    return not os.path.exists(folder) or not os.listdir(folder)


def _require_room(folder: str, source: Source) -> None:
    if not _is_vacant(folder) and not (source.folder and os.path.samefile(folder, source.folder)):
        raise FileExistsError(errno.EEXIST, "A SavedModel is written only to a new or empty folder", folder)


def _require_place(path: str, kind: str, is_text: bool, source: Source) -> None:
    require_not_input(path, source)
    if os.path.isdir(path) or not os.path.basename(path):
        raise ValueError(f"{path} is a folder, and a {kind} is one file. Give the file a name.")
    if (belonging := kind_belonging_at(path)) not in (None, kind):
        raise ValueError(f"{path} is the place of a {belonging}, and this is a {kind}. Choose another name.")
    if folder := locating.saved_model_folder(path):
        if is_text != (".pbtxt" in os.path.basename(path).lower()):
            raise ValueError(
                f"TensorFlow reads {path} as {'binary' if is_text else 'text'}. Choose another name."
            )
        if locating.saved_model_in(folder) or os.path.exists(os.path.join(folder, "variables")):
            _require_room(folder, source)  # its graph would meet another model's weights


def _content(source: Source, kind: str, is_text: bool, strips: bool) -> tuple[bytes | memoryview, int]:
    content: bytes | memoryview = source.graph_def
    stripped = 0
    if len(content) > LARGEST_MESSAGE and (is_text or kind != GRAPH_DEF):
        raise ValueError(f"{source.label} has more than 2 GiB, which only a binary GraphDef can hold.")
    try:
        if kind != GRAPH_DEF:
            content, stripped = _with_meta_graphs(content, kind, strips)
        elif strips:
            content, stripped = without_default_attrs(content)
        else:
            require_well_formed(content)
        return (_as_text(content, kind, source.label) if is_text else content), stripped
    except DamagedMessage as error:
        raise explain_damage(source, error) from None


def _parsed(content: bytes | memoryview, kind: str) -> Any:
    from google.protobuf.message import DecodeError

    from graphcore import messages

    try:
        return getattr(messages, kind).FromString(content)
    except DecodeError as error:
        raise DamagedMessage(str(error)) from None


def _with_meta_graphs(content: bytes | memoryview, kind: str, strips: bool) -> tuple[bytes | memoryview, int]:
    message, total = _parsed(content, kind), 0
    if not strips:
        return content, 0
    for meta_graph in message.meta_graphs if kind == SAVED_MODEL else [message]:
        graph_def, stripped = without_default_attrs(meta_graph.graph_def.SerializeToString())
        meta_graph.graph_def.ParseFromString(graph_def)
        meta_graph.meta_info_def.stripped_default_attrs = True
        total += stripped
    return message.SerializeToString(deterministic=True), total


def _as_text(content: bytes | memoryview, kind: str, label: str) -> memoryview:
    from graphcore.files.text import binary_to_text

    text, is_whole = binary_to_text(content, kind)
    if not is_whole:
        raise ValueError(f"{label} has fields of another TensorFlow release, which text would lose.")
    return text

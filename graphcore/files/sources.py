"""Opens a path or a file's content, and gives the bytes of a binary GraphDef with what came beside them."""

from __future__ import annotations

import os

from graphcore._core.wire.validation import DamagedMessage
from graphcore.files import finding, locating, meta_graphs, sniffing
from graphcore.files.content import GZIP_MAGIC, own_content, read_content

TYPE_CHECKING = False  # importing typing would slow start-up
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import TypeAlias

    PathOrContent: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
    Tags: TypeAlias = str | Iterable[str] | None


class ChosenFunction:
    """Names a function of a SavedModel. It is passed in place of tags, and holds those too."""

    def __init__(self, name: str, training: bool = False, tags: Tags = None) -> None:
        self.name, self.training, self.tags = name, training, tags


class Source:
    """An opened file. Only its outline is checked; the scan of `graph_def` does the rest."""

    # Older pickles lack these.
    container: str | None = None  # the format that the graph was taken out of, if it is not TensorFlow's own
    weight_files: tuple[str, ...] = ()  # that were read into `graph_def`
    function: str | None = None  # that was made the signature

    def __init__(self, label: str, content: memoryview) -> None:
        self.label = label  # for messages
        self.path: str | None = None  # of the file with the graph, absolute
        self.kind = sniffing.GRAPH_DEF
        self.is_text = self.is_gzipped = False
        self.graph_def = content  # binary, contiguous and read-only
        self.op_list = b""
        self.signatures: dict[str, bytes] = {}
        self.signature_tensors: list[str] = []  # an init op's signature names a node, with no port
        self.tags: frozenset[str] = frozenset()
        self.all_tags: list[frozenset[str]] = []  # of each meta graph of a SavedModel
        self.meta_graph_rest = b""  # the MetaGraphDef, less its graph_def
        self.checkpoint: str | None = None  # the absolute prefix of its variables
        self.folder: str | None = None  # of a SavedModel, absolute


def open_source(source: PathOrContent, tags: Tags = None, on_demand: bool = False) -> Source:
    """Opens a path or a file's content. ValueError, naming the cause, if that is no graph."""
    return unwrapped(open_whole(source, on_demand), tags)


def unwrapped(opened: Source, tags: Tags) -> Source:
    """Chooses a meta graph of what `open_whole` gave, and takes it apart."""
    wanted = None if tags is None else frozenset([tags] if isinstance(tags, str) else tags)
    if opened.kind != sniffing.GRAPH_DEF:
        try:
            _unwrap(opened, wanted)
        except DamagedMessage as error:
            raise explain_damage(opened, error) from None
    elif wanted:
        raise ValueError(
            f"{opened.label} is a bare GraphDef, which has no tags, but {sorted(wanted)} were asked for."
        )
    return opened


def open_whole(source: PathOrContent, on_demand: bool = False) -> Source:
    """Chooses no meta graph: `graph_def` is the file's whole message, of whatever kind."""
    if isinstance(source, bytes | bytearray | memoryview):
        return _open_content("the given bytes", own_content(source), None)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"Expected a path or a file's bytes, not {type(source).__name__}.")
    path = finding.find_graph_file(os.fsdecode(source))
    try:
        opened = _open_file(path, on_demand)
    except ValueError:
        if (graph_file := finding.find_graph_named_by(path)) is None:
            raise
        path, opened = graph_file, _open_file(graph_file, on_demand)
    opened.path = os.path.abspath(path)
    if opened.kind == sniffing.SAVED_MODEL:
        opened.folder = locating.saved_model_folder(path)
        if opened.folder:
            prefix = os.path.join(opened.folder, locating.VARIABLES_PREFIX)
            opened.checkpoint = locating.existing_checkpoint(prefix)
    elif opened.kind == sniffing.META_GRAPH_DEF and not opened.container:
        opened.checkpoint = locating.existing_checkpoint(path.removesuffix(".gz").removesuffix(".meta"))
    return opened


def explain_damage(source: Source, error: Exception) -> ValueError:
    """Returns the error for a source whose bytes turn out not to be a well-formed message."""
    state = "damaged" if source.is_text else "cut short (truncated) or damaged"
    return ValueError(f"{source.label} is a {source.kind} that is {state}: {error}.")


def _open_file(path: str, on_demand: bool) -> Source:
    """Logs can be far larger than their graph, which is copied out of them, so they are mapped."""
    is_named_like_logs = "tfevents" in os.path.basename(path)
    opened = _open_content(path, read_content(path, on_demand or is_named_like_logs), path)
    if is_named_like_logs and not opened.container:
        opened.graph_def = own_content(opened.graph_def)
    return opened


def _open_content(label: str, content: memoryview, path: str | None) -> Source:
    source = Source(label, content)
    source.is_gzipped = content[:2] == GZIP_MAGIC
    if source.is_gzipped:
        from graphcore.files.compression import gunzip

        content = gunzip(content, label)
    source.is_text = sniffing.is_text(content)
    if not source.is_text and (kind := sniffing.binary_kind(content)):
        source.kind, source.graph_def = kind, content
    elif not _open_container(source, content, path):
        source.kind, source.graph_def = _parse_text(content, source.is_text, label)
        source.is_text = True
    return source


def _open_container(source: Source, content: memoryview, path: str | None) -> bool:
    """Takes the graph out of an event file or a TensorFlow.js model. Returns False for anything else."""
    if sniffing.is_json(content) and source.is_text:
        from graphcore.files.tfjs.model import read_model

        source.graph_def, shards = read_model(content, source.label, path)
        source.container, source.kind = sniffing.TFJS_MODEL, sniffing.META_GRAPH_DEF
        source.weight_files, source.is_text = tuple(shards), False
    elif not source.is_text:
        from graphcore.files import events

        if events.holds_events(content, source.label):
            source.kind, source.graph_def = events.last_graph(content, source.label)
            source.container = sniffing.EVENT_FILE
    return source.container is not None


def _parse_text(content: memoryview, is_text: bool, label: str) -> tuple[str, memoryview]:
    """Returns the kind of message and its binary form, or says what the content is instead."""
    if not content:
        raise ValueError(f"{label} is empty.")
    if description := sniffing.foreign_format(content):
        raise ValueError(f"{label} is not a TensorFlow graph: it is {description}.")
    from graphcore.files.text import text_kind, text_to_binary

    if is_text or text_kind(content):  # A string or a comment may hold a control character.
        return text_to_binary(content, label)
    if ".data-" in os.path.basename(label):  # raw weights have no mark of their own
        raise ValueError(
            f"{label} holds a checkpoint's weights. Its graph is in the .meta file or SavedModel."
        )
    raise ValueError(
        f"{label} is not a GraphDef, MetaGraphDef or SavedModel, or is cut short or damaged: "
        f"it starts with {bytes(content[:16])!r}."
    )


def _unwrap(source: Source, tags: frozenset[str] | None) -> None:
    whole = memoryview(source.graph_def)
    is_saved_model = source.kind == sniffing.SAVED_MODEL
    choices = meta_graphs.meta_graphs_of(whole) if is_saved_model else [meta_graphs.MetaGraph(whole)]
    chosen = meta_graphs.choose(choices, tags, source.label)
    graph_def = chosen.graph_def()
    if graph_def is None:
        raise ValueError(f"{source.label} is a {source.kind} that holds no graph. It may be cut short.")
    source.graph_def = graph_def
    source.tags = chosen.tags
    source.all_tags = [choice.tags for choice in choices if is_saved_model]
    source.op_list = chosen.op_list()
    source.signatures = chosen.signatures()
    names = (name for signature in source.signatures.values() for name in meta_graphs.tensors_of(signature))
    source.signature_tensors = list(dict.fromkeys(names))
    source.meta_graph_rest = chosen.without_graph()

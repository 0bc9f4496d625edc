"""The checkpoint and assets of a loaded model. They are read on demand, and must not have changed by then."""

from __future__ import annotations

import os

from graphcore.files.locating import v1_files

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from graphcore._core.views.graph import GraphRows
    from graphcore.files.sources import Source
    from graphcore.model.stored_values import StoredValues

_TELLING_OPS = ("HashTable", "HashTableV2", "Restore", "RestoreSlice", "RestoreV2")


class StoredCheckpoint:
    """It keeps the index, whose checksums tell these weights from any others."""

    def __init__(self, prefix: str, index: bytes | None = None) -> None:
        self.prefix = prefix
        self.index = _index_at(prefix) if index is None else index
        self._opened: StoredValues | None = None
        self._stamp: tuple[int, int] | None = None  # of the index file, when it was last compared

    def open(self) -> StoredValues:
        stamp = stamp_of(f"{self.prefix}.index")
        if self._opened is not None and stamp == self._stamp:
            return self._opened
        from graphcore.files.checkpoints import Checkpoint
        from graphcore.model.stored_values import StoredValues

        opened = StoredValues(Checkpoint(self.prefix))
        if _index_at(self.prefix) != self.index:
            raise ValueError(
                f"The checkpoint {self.prefix} has changed since the model was loaded. Load the model again."
            )
        self._opened, self._stamp = opened, stamp
        return opened


class Asset:
    """A file that came with a SavedModel. It can be opened like a path."""

    def __init__(self, name: str, location: str, stamp: tuple[int, int] | None) -> None:
        self.name = name  # within the model's folder, such as "assets/vocab.txt"
        self._location, self._stamp = location, stamp

    @property
    def was_missing(self) -> bool:
        """Whether the file was not there even when the model was loaded."""
        return self._stamp is None

    @property
    def path(self) -> str:
        """Where the file is. ValueError if it has gone or changed since the model was loaded."""
        stamp = stamp_of(self._location)
        if stamp is None:
            raise ValueError(f"The model needs the asset {self._location}, which is missing.")
        if self._stamp is None:
            raise ValueError(f"The asset {self._location} is not the file that came with the model.")
        if stamp != self._stamp:
            raise ValueError(
                f"The asset {self._location} has changed since the model was loaded. Load the model again."
            )
        return self._location

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"<Asset {self._location!r}>"


def assets_of(source: Source) -> dict[str, Asset]:
    """Maps the name of each file in a SavedModel's folders of assets to its asset."""
    from graphcore.files.companions import ASSET_FOLDERS, files_within

    try:
        paths = files_within(source, ASSET_FOLDERS)
    except OSError:  # the graph can be opened all the same, and an asset that it needs counts as missing
        return {}
    names = {name.replace(os.sep, "/"): path for name, path in paths.items()}
    return {name: Asset(name, path, stamp_of(path)) for name, path in names.items()}


def stamp_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def _index_at(prefix: str) -> bytes:
    """A V1 checkpoint has no index, so it is told by the paths, sizes and times of its files."""
    try:
        with open(f"{prefix}.index", "rb") as stream:
            return stream.read()
    except OSError:  # If there is no V1 checkpoint either, opening it names the cause.
        return ascii([(path, stamp_of(path)) for path in v1_files(prefix)]).encode()


class NodeBatch:
    """Nodes that came into a graph together, and so belong to one model."""

    def __init__(self, nodes: range, source: Source | None = None) -> None:
        self.nodes, self.source = nodes, source
        # The files are noted now, so that a later change to them is not taken for this model's.
        self.checkpoint = StoredCheckpoint(source.checkpoint) if source and source.checkpoint else None
        self.files = assets_of(source) if source and source.folder else {}

    def says_nothing(self, graph: GraphRows) -> bool:
        """Tells that no meta graph, mark or saver says what fills the variables, and there is no table."""
        if self.checkpoint or (self.source and self.source.meta_graph_rest) or graph._function_names():
            return False
        return not graph._marks() and not any(map(graph._operations_of_type, _TELLING_OPS))

    def may_fill_older_table(self, graph: GraphRows) -> bool:
        from graphcore._core.ops.traits import TABLE_INITIALISER_OPS
        from graphcore._core.passes.state_queries import ops_from

        return self.nodes.start > 0 and not TABLE_INITIALISER_OPS.isdisjoint(
            ops_from(graph, self.nodes.start)
        )

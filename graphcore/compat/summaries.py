"""Event files for TensorBoard, with graphs and with summaries that are given as messages."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from io import FileIO
from threading import Lock
from typing import Any, Self

from graphcore.compat.records import tf_record_iterator
from graphcore.files.atomic import atomic_append
from graphcore.files.local_files import AnyPath, local_path, translated_errors
from graphcore.files.reading import read_graph_def
from graphcore.files.records import framed
from graphcore.files.signals import unwinding_on_stop
from graphcore.graph import DefaultBlock, DefaultStack, Graph
from graphcore.messages import Event, GraphDef, MetaGraphDef, is_message

_default_writers = DefaultStack()
_file_numbers = itertools.count()


class FileWriter:
    """Writes each event at once, to a new file in `logdir`."""

    def __init__(
        self,
        logdir: AnyPath,
        graph: Graph | GraphDef | None = None,
        max_queue: object = 10,
        flush_secs: object = 120,
        graph_def: GraphDef | None = None,
        filename_suffix: str | None = None,
        session: object = None,
    ) -> None:
        self._logdir, self._suffix = local_path(logdir), filename_suffix or ""
        self._lock = Lock()
        with self._new_file():
            if graph is not None or graph_def is not None:
                self.add_graph(graph, graph_def=graph_def)

    def get_logdir(self) -> str:
        return self._logdir

    def reopen(self) -> None:
        """Starts a new file, after `close`."""
        if self._is_closed:
            with self._new_file():
                pass

    @contextmanager
    def _new_file(self) -> Iterator[None]:
        """Starts a file, and removes it if the block fails."""
        with translated_errors(self._logdir):
            os.makedirs(self._logdir or os.curdir, exist_ok=True)
        name = f"events.out.tfevents.{int(time.time())}.graphcore.{os.getpid()}.{next(_file_numbers)}"
        path = os.path.abspath(os.path.join(self._logdir, name + self._suffix))
        with unwinding_on_stop():
            try:
                self._path, self._is_closed = path, False
                self._add(None, file_version="brain.Event:2")
                yield
            except BaseException:
                with suppress(OSError):
                    os.remove(path)
                raise

    def add_event(self, event: Event) -> None:
        record = b"".join(framed(event.SerializeToString()))
        with self._lock, translated_errors(self._path), FileIO(self._path, "ab") as stream:
            atomic_append(stream, record)

    def add_graph(
        self,
        graph: Graph | GraphDef | None,
        global_step: int | None = None,
        graph_def: GraphDef | None = None,
    ) -> None:
        if graph is not None and graph_def is not None:
            raise ValueError("Give graph or graph_def, not both.")
        given: Any = graph_def if graph is None else graph
        if isinstance(given, Graph):
            given = given.as_graph_def(add_shapes=True)
        if not is_message(given, "GraphDef"):
            raise TypeError(f"Expected a Graph or a GraphDef, not {type(given).__name__}.")
        self._add(global_step, graph_def=given.SerializeToString())

    def add_meta_graph(self, meta_graph_def: MetaGraphDef, global_step: int | None = None) -> None:
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_summary(self, summary: Any, global_step: int | None = None) -> None:
        event = Event(wall_time=time.time(), step=int(global_step or 0))
        event.summary.ParseFromString(summary if isinstance(summary, bytes) else summary.SerializeToString())
        self.add_event(event)

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: int | None = None) -> None:
        self._add(
            global_step, tagged_run_metadata={"tag": tag, "run_metadata": run_metadata.SerializeToString()}
        )

    def _add(self, global_step: int | None, **fields: object) -> None:
        self.add_event(Event(wall_time=time.time(), step=int(global_step or 0), **fields))

    def as_default(self, step: object = None) -> AbstractContextManager[Self, None]:
        """Makes it the writer that `summary.graph` uses."""
        return DefaultBlock(_default_writers, self)

    def set_as_default(self, step: object = None) -> None:
        _default_writers.items.append(self)

    def flush(self) -> None:
        """Has no effect."""

    def close(self) -> None:
        """No file stays open, so a later event is still written."""
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def create_file_writer(
    logdir: AnyPath,
    max_queue: object = None,
    flush_millis: object = None,
    filename_suffix: str | None = None,
    name: object = None,
) -> FileWriter:
    return FileWriter(logdir, filename_suffix=".v2" if filename_suffix is None else filename_suffix)


def graph(graph_data: Graph | GraphDef) -> bool:
    """Writes to the default writer, and tells whether there is one."""
    if _default_writers.items:
        _default_writers.items[-1].add_graph(graph_data)
    return bool(_default_writers.items)


def summary_iterator(path: AnyPath) -> Iterator[Event]:
    return map(Event.FromString, tf_record_iterator(path))


def import_to_tensorboard(model_dir: AnyPath, log_dir: AnyPath, tag_set: str | None = None) -> None:
    """Writes the graph of a SavedModel, or of any other file that `load` opens, under the scope "import"."""
    from graphcore.compat.importing import import_graph_def

    with Graph().as_default() as imported:
        import_graph_def(read_graph_def(local_path(model_dir), tag_set.split(",") if tag_set else None))
    FileWriter(log_dir, imported)
    print(f"To see the graph, run: tensorboard --logdir={local_path(log_dir)}")

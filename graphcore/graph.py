"""The Graph that users hold."""

from __future__ import annotations

from _thread import _local

from graphcore._core.base.limits import LARGEST_MESSAGE
from graphcore._core.importer.importer import Importer
from graphcore._core.views.elements import Operation, Tensor
from graphcore.compat.bookkeeping import BookkeepingGraph
from graphcore.model import undoable
from graphcore.model.record import Model, model_of

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    import os
    from collections.abc import Iterable, Mapping
    from contextlib import AbstractContextManager
    from typing import Any

    from graphcore.functions import Functions
    from graphcore.importing import ImportGraphDefOptions, ImportGraphDefResults
    from graphcore.messages import AttrValue, GraphDef, NodeDef, OpDef, SignatureDef, VersionDef
    from graphcore.model.stored_files import Asset
    from graphcore.model.variables import Variable
    from graphcore.patterns import Match, Pattern
    from graphcore.transforms.export_signatures import Tensors


class DefaultStack(_local):
    """The graphs or sessions that this thread has made its default, the innermost last."""

    def __init__(self) -> None:
        self.items: list[Any] = []


class DefaultBlock:
    """A `with` block in which a graph or session is the default."""

    def __init__(self, stack: DefaultStack, item: Any) -> None:
        self._stack, self._item = stack, item

    def __enter__(self) -> Any:
        self._items = self._stack.items  # Another thread may close an InteractiveSession.
        self._items.append(self._item)
        return self._item

    def __exit__(self, *exception: object) -> None:
        # The item is not always the last, since an InteractiveSession may be closed inside a later block.
        del self._items[-1 - self._items[::-1].index(self._item)]


_default_graphs = DefaultStack()
_process_graph: dict[None, Graph] = {}  # This is a dict because setdefault is atomic.


class Graph(BookkeepingGraph):
    """A checked graph, with the dtype and shape of every tensor."""

    _calls: object = None  # Edits of functions keep their `CallIndex` here.
    _last_memo: tuple[object, dict[str, Any]] | None = None  # It goes with a revision.

    def __init__(self) -> None:
        super().__init__()
        self._model = Model()

    def _memo(self) -> dict[str, Any]:
        """Gives a place for what follows from the nodes and shapes alone. Any change brings a new one."""
        revision, last = self._revision, self._last_memo
        if revision is None or last is None or last[0] != revision:
            self._last_memo = last = revision, {}
        return last[1]

    def as_default(self) -> AbstractContextManager[Graph, None]:
        """Opens a block in which this thread adds new nodes to this graph."""
        return DefaultBlock(_default_graphs, self)

    def __getitem__(self, name: str) -> Any:
        """`graph["a"]` is an Operation and `graph["a:0"]` a Tensor. A signature's key gives its tensor."""
        if isinstance(name, str):
            found = self._find_tensor(name) if ":" in name else self._find_operation(name)
            if found is not None:
                return found
        from graphcore.lookup import find_element

        return find_element(self, name)

    def __contains__(self, name: object) -> bool:
        """Tells whether the graph has a node "a" or a tensor "a:0"."""
        if not isinstance(name, str):
            return False
        return (self._find_tensor(name) if ":" in name else self._find_operation(name)) is not None

    __iter__ = None  # Python would otherwise try graph[0]. `get_operations` and `find` give lists.

    def find(self, name: str = "*", type: str | Iterable[str] | None = None) -> list[Operation]:
        """Lists the operations whose names fit a shell pattern, in which * also spans scopes."""
        import fnmatch
        import re

        ops = None if type is None else frozenset([type] if isinstance(type, str) else type)
        return self._find(None if name == "*" else re.compile(fnmatch.translate(name)).match, ops)

    def match(self, pattern: Pattern) -> list[Match]:
        """Lists a match of a `graphcore.patterns` pattern for each node at which one ends."""
        from graphcore._core.editing.matching import find_matches

        return find_matches(self, pattern)

    def edit(self) -> AbstractContextManager[Graph]:
        """A block whose changes are checked at its end, and all undone if that fails or the block raises.

        It makes this the default graph, and holds the graph's lock.
        """
        from graphcore.editing import edit

        return edit(self)

    @property
    def signatures(self) -> dict[str, SignatureDef]:
        """The signatures by name, which may be changed. A bare GraphDef has none."""
        return self._model.signatures

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The variables, by the name of their node. Each has a name, a dtype, a shape and a value."""
        from graphcore.model.variables import Variables

        return Variables(self)

    @property
    def functions(self) -> Functions:
        """The body of each function, by name. Each is a graph with `inputs` and `outputs`."""
        from graphcore.functions import Functions

        return Functions(self)

    @property
    def init_op(self) -> Operation | None:
        """The operation to run after restoring, which fills the tables.

        A graph that has several, as after a merge, gains a NoOp that groups them.
        """
        with self._transaction():
            # Until a block ends, the record still names the nodes that it has removed.
            steps: list[Any] = [self[name] for name in model_of(self).init_ops if name in self]
            if len(steps) > 1:
                from graphcore.messages import NodeDef

                group = NodeDef(name=self.unique_name("init_all"), op="NoOp")
                steps = [self._add_node_def(group, [], steps, None)]
                undoable.set_field(self, "init_ops", [group.name])
            return steps[0] if steps else None

    @property
    def tags(self) -> frozenset[str]:
        """The tags of the meta graph that the graph was loaded from."""
        return self._model.tags

    @property
    def assets(self) -> dict[str, Asset]:
        """The files that the graph reads, by the tensor that takes each one's path."""
        return {name: asset for name, asset in dict(model_of(self).assets).items() if name in self}

    @property
    def version(self) -> int:
        """The number of operations. Unless one is removed, `as_graph_def` can start from it later."""
        return self._num_nodes

    @property
    def graph_def_versions(self) -> VersionDef:
        """The version of the graph's producer, and those that it asks of a consumer."""
        from graphcore.messages import VersionDef

        producer, min_consumer, bad_consumers = self._versions
        return VersionDef(producer=producer, min_consumer=min_consumer, bad_consumers=bad_consumers)

    def op_def_for_type(self, type: str) -> OpDef:
        """Returns the definition of an op, or the signature of one of this graph's functions."""
        from graphcore._core.building.nodes import op_definition_in
        from graphcore.messages import OpDef

        return OpDef.FromString(op_definition_in(self, type))

    def create_op(
        self,
        op_type: str,
        inputs: Iterable[Tensor],
        dtypes: object = None,
        input_types: Iterable[object] | None = None,
        name: str | None = None,
        attrs: Mapping[str, AttrValue] | None = None,
        op_def: object = None,
        compute_shapes: bool = True,
        compute_device: bool = True,
    ) -> Operation:
        """Adds one node within the open blocks. `dtypes`, `op_def` and `compute_shapes` have no effect."""
        from graphcore._core.building.nodes import create_op

        return create_op(self, op_type, list(inputs), input_types, name, attrs or {}, compute_device)

    def _add_node_def(
        self,
        node_def: NodeDef,
        inputs: list[Tensor],
        control_inputs: list[Operation | Tensor],
        input_types: Iterable[object] | None,
    ) -> Operation:
        from graphcore._core.building.nodes import add_node_def

        return add_node_def(self, node_def, inputs, control_inputs, input_types)

    def _apply_operator(self, operator: str, operands: tuple[object, ...]) -> Tensor:
        from graphcore.compat.building.operators import apply_operator

        return apply_operator(self, operator, operands)

    def import_graph_def(
        self, graph_def: GraphDef | bytes | Graph, options: ImportGraphDefOptions | None = None
    ) -> ImportGraphDefResults:
        """Adds the nodes and functions of a GraphDef, its bytes or a graph. A refusal changes nothing."""
        from graphcore.importing import import_into

        return import_into(self, graph_def, options)

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> GraphDef:
        """Returns a copy with default attrs. `from_version` leaves out that many of the oldest nodes."""
        from graphcore.messages import GraphDef

        pieces = self._shown_pieces(add_shapes, from_version or 0)
        if (size := sum(map(len, pieces))) > LARGEST_MESSAGE:
            raise ValueError(
                f"The graph has {size:,} bytes, and a message holds at most 2 GiB. Use Graph.save."
            )
        return GraphDef.FromString(pieces[0] if len(pieces) == 1 else b"".join(pieces))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a GraphDef, atomically: binary, or text for .pbtxt and its like; gzipped for .gz."""
        from graphcore.files.saving import save_graph_def
        from graphcore.model.transfer import marks_to_save

        with self._transaction():
            pieces = self._stored_pieces(marks_to_save(self))
        save_graph_def(path, pieces)

    def export_saved_model(
        self, folder: str | os.PathLike[str], outputs: Tensors = None, inputs: Tensors = None
    ) -> None:
        """Writes the graph, with its variables, signatures and assets, to a new or empty folder.

        `outputs` or `inputs`, each names or a mapping from keys to names, make a new `serving_default`. A
        graph without signatures gets one for the tensors that nothing reads.
        """
        from graphcore.transforms.exporting import export_saved_model, signatures_for

        export_saved_model(self, folder, signatures_for(self, outputs, inputs))

    def export_meta_graph(self, prefix: str | os.PathLike[str]) -> None:
        """Writes `PREFIX.meta`, with a saver and the collections, and the checkpoint that it restores."""
        from graphcore.transforms.exporting import export_meta_graph

        export_meta_graph(self, prefix)

    def _fill(self, graph_def: bytes | memoryview, op_list: bytes, tensors_read: list[str]) -> None:
        """Imports into an empty graph as `load` does."""
        for distrusted in ("none", "stale", "all"):  # Each try ignores more of the recorded shapes.
            importer = Importer(self)
            importer.lenient, importer.ignores_hints = True, distrusted == "all"
            try:
                if distrusted == "stale":
                    from graphcore.files.stale_shapes import distrust_stale_shapes

                    distrust_stale_shapes(importer, graph_def, op_list, tensors_read)
                with self._transaction():
                    importer.run(graph_def, op_list=op_list, tensors_read=tensors_read)
                return
            except Exception:
                # A stale record may fit its own node, and only contradict a later one.
                if distrusted != "stale" and not (importer.narrowed and importer.stage == b"shape"):
                    raise

    def clone(self) -> Graph:
        """Returns a copy that shares the weights with this graph, and nothing that can be changed."""
        return self.__deepcopy__({})

    __copy__ = clone

    def __deepcopy__(self, memo: dict[int, object]) -> Graph:
        from copy import deepcopy

        memo[id(self)] = clone = Graph()
        with self._transaction():
            clone._copy_rows(self)
            clone._model = self._model.copy()
            clone._take_plain_state(deepcopy(self._plain_state(), memo))
        return clone

    def _plain_state(self) -> dict[str, Any]:
        self._forget_removed()
        rebuilt = ("_model", "_opened_functions", "_open_blocks", "_calls", "_last_memo")
        state = {key: value for key, value in vars(self).copy().items() if key not in rebuilt}
        return state | {"_name_counts": dict(self._name_counts), "_finalized": self._finalized}

    def _take_plain_state(self, state: dict[str, Any]) -> None:
        for key, value in state.items():
            setattr(self, key, value)

    def __reduce__(self) -> tuple[Any, ...]:
        from graphcore.model.pickling import pack_model

        with self._transaction():
            arguments = self._stored_bytes(), self._op_list(), self._opaque_tensors()
            return _unpickle, arguments, self._plain_state() | {"model": pack_model(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from graphcore.model.pickling import unpack_model

        unpack_model(self, state)
        self._take_plain_state(state)


def get_default_graph() -> Graph:
    """Returns the graph of this thread's innermost `as_default` block, or else the process's own."""
    if _default_graphs.items:
        return _default_graphs.items[-1]  # type: ignore[no-any-return]
    return _process_graph.get(None) or _process_graph.setdefault(None, Graph())


def reset_default_graph() -> None:
    """Replaces the process's own graph by an empty one."""
    if _default_graphs.items:
        raise AssertionError("The default graph cannot be reset inside an as_default block.")
    _process_graph.clear()


def _unpickle(graph_def: bytes, op_list: bytes, tensors_read: list[str]) -> Graph:
    graph = Graph()
    graph._fill(graph_def, op_list, tensors_read)
    return graph

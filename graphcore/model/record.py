"""The record that each Graph keeps of its model."""

from __future__ import annotations

from graphcore.files.sniffing import GRAPH_DEF
from graphcore.model import undoable
from graphcore.model.stored_files import Asset, NodeBatch

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from graphcore.files.sources import Source
    from graphcore.graph import Graph
    from graphcore.messages import SignatureDef
    from graphcore.model.bindings import Binding, StateKey
    from graphcore.model.signature_index import SignatureIndex


class Model:
    """Edits and imports carry this record along with the nodes that it names.

    Loading only notes which nodes were added. `model_of` works out the rest, once, on first need.
    Change the record of a graph that users hold only through `undoable`.
    """

    def __init__(self) -> None:
        self.sources: list[Source] = []  # the files that it was read from, the first one first
        self.tags: frozenset[str] = frozenset()
        self.parsed_signatures: dict[str, SignatureDef] | None = None
        self.signature_index: SignatureIndex | None = None  # Edits in place keep one for many signatures.
        self.former_input_keys: dict[str, str] = {}  # by tensor, from signatures that edits have dropped
        self.bindings: dict[StateKey, Binding] = {}  # of each variable and table
        self.init_ops: list[str] = []
        self.assets: dict[str, Asset] = {}  # by the tensor that takes the file's path
        self.other_files: list[Asset] = []  # those among the assets that no tensor names
        # Each is a serialised MetaGraphDef without its graph, and the first of `renames` that it lacks.
        self.collections: list[tuple[bytes, int]] = []
        # Each step maps the old names of nodes "a" or tensors "a:0" to new ones, or to "" if they have gone.
        # Only collections need them.
        self.renames: list[dict[str, str]] = []
        self.pending_batches: list[NodeBatch] = []
        self.noted_nodes = 0  # how many of the graph's nodes the record or a pending batch covers
        self.noted_functions: list[str] = []  # The record covers the variables and tables in these.
        # These are the keys of the state among the first `keyed_nodes` nodes. New variables avoid them.
        self.taken_keys: dict[StateKey, bool] = {}
        self.keyed_nodes = 0

    @classmethod
    def of_file(cls, source: Source, num_nodes: int) -> Model:
        model = cls()
        model.sources, model.tags, model.noted_nodes = [source], source.tags, num_nodes
        model.pending_batches.append(NodeBatch(range(num_nodes), source))
        return model

    def copy(self) -> Model:
        """Returns the record for a clone, whose nodes have the same ids."""
        from copy import copy, deepcopy

        model = Model()
        vars(model).update({key: copy(value) for key, value in vars(self).items() if "signature" not in key})
        model.parsed_signatures = deepcopy(self.parsed_signatures)
        return model

    @property
    def is_blank(self) -> bool:
        """Whether the record names no variable, table, init op or asset so far."""
        return not (self.bindings or self.init_ops or self.assets)

    @property
    def has_signatures(self) -> bool:
        """Tells without importing protobuf, which is slow."""
        if self.parsed_signatures is None:
            return bool(self.sources and self.sources[0].signatures)
        return bool(self.parsed_signatures)

    @property
    def signatures(self) -> dict[str, SignatureDef]:
        if (index := self.signature_index) is not None:
            index.release()
        parsed = {}
        if self.parsed_signatures is None and self.has_signatures:
            from graphcore.files.reading import read_signatures

            parsed = read_signatures(self.sources[0])
        if self.parsed_signatures is None:  # Another thread may have read and edited them meanwhile.
            self.parsed_signatures = parsed
        return self.parsed_signatures


def close_batch(graph: Graph) -> None:
    """Takes the nodes that were added since the last call for a model of their own."""
    model, num_rows = graph._model, graph._num_rows
    if num_rows > model.noted_nodes:
        undoable.extend(graph, model.pending_batches, [NodeBatch(range(model.noted_nodes, num_rows))])
        undoable.set_field(graph, "noted_nodes", num_rows)


def model_of(graph: Graph) -> Model:
    """Returns the graph's record, after making it cover every node."""
    graph._require_whole()
    model = graph._model
    with graph._transaction():
        close_batch(graph)
        if not model.pending_batches:
            return model
        from bisect import bisect_left

        from graphcore._core.passes.state_queries import state_holders

        # Only a search from the first node covers the functions.
        functions = graph._function_names()
        start = model.pending_batches[0].nodes.start if functions == model.noted_functions else 0
        holders, marks = sorted(state_holders(graph, start)), graph._marks(start)
        in_functions = holders[: bisect_left(holders, (0,))]
        for batch in model.pending_batches:
            first, past = (bisect_left(holders, (end,)) for end in (batch.nodes.start, batch.nodes.stop))
            own_holders = holders[first:past] + in_functions
            own_marks = {node: text for node, text in marks.items() if node in batch.nodes}
            is_model = batch.source and batch.source.kind != GRAPH_DEF
            if own_holders or own_marks or is_model or batch.may_fill_older_table(graph):
                from graphcore.model.batches import add_batch  # protobuf is slow to import

                add_batch(graph, batch, own_holders, own_marks)
        undoable.set_field(graph, "pending_batches", [])
        undoable.set_field(graph, "noted_functions", functions)
    return model

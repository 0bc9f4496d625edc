"""The record that each Graph keeps of its model."""

from __future__ import annotations

from graphcore.model.stored_files import Asset, StoredCheckpoint, assets_of

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from graphcore.files.sources import Source
    from graphcore.messages import SignatureDef
    from graphcore.model.bindings import Binding, StateKey


class NodeBatch:
    """Nodes that came into a graph together, and so belong to one model."""

    def __init__(self, nodes: range, source: Source | None = None) -> None:
        self.nodes, self.source = nodes, source
        # The files are noted now, so that a later change to them is not taken for this model's.
        self.checkpoint = StoredCheckpoint(source.checkpoint) if source and source.checkpoint else None
        self.files = assets_of(source) if source and source.folder else {}


class Model:
    """Edits and imports carry this record along with the nodes that it names.

    Loading only notes which nodes were added. `discovery.model_of` works out the rest, once, on first need.
    """

    def __init__(self) -> None:
        self.sources: list[Source] = []  # the files that it was read from, the first one first
        self.tags: frozenset[str] = frozenset()
        self.parsed_signatures: dict[str, SignatureDef] | None = None
        self.former_input_keys: dict[str, str] = {}  # by tensor, from signatures that edits have dropped
        self.bindings: dict[StateKey, Binding] = {}  # of each variable and table
        self.init_ops: list[str] = []
        self.assets: dict[str, Asset] = {}  # by the tensor that takes the file's path
        self.other_files: list[Asset] = []  # those among the assets that no tensor names
        self.pending_batches: list[NodeBatch] = []
        self.noted_nodes = 0  # how many of the graph's nodes the record or a pending batch covers

    @classmethod
    def of_file(cls, source: Source, num_nodes: int) -> Model:
        model = cls()
        model.sources, model.tags, model.noted_nodes = [source], source.tags, num_nodes
        model.pending_batches.append(NodeBatch(range(num_nodes), source))
        return model

    def copy(self) -> Model:
        """The record for a clone, whose nodes have the same ids."""
        from copy import copy, deepcopy

        model = Model()
        vars(model).update({key: copy(value) for key, value in vars(self).items()})
        model.parsed_signatures = deepcopy(self.parsed_signatures)
        return model

    def close_batch(self, num_nodes: int) -> None:
        """Takes the nodes that were added since the last call for a model of their own."""
        if num_nodes > self.noted_nodes:
            self.pending_batches.append(NodeBatch(range(self.noted_nodes, num_nodes)))
        self.noted_nodes = num_nodes

    @property
    def has_signatures(self) -> bool:
        """Tells without importing protobuf, which is slow."""
        if self.parsed_signatures is None:
            return bool(self.sources and self.sources[0].signatures)
        return bool(self.parsed_signatures)

    @property
    def signatures(self) -> dict[str, SignatureDef]:
        if self.parsed_signatures is None and self.has_signatures:
            from graphcore.files.reading import read_signatures

            self.parsed_signatures = read_signatures(self.sources[0])
        elif self.parsed_signatures is None:
            self.parsed_signatures = {}
        return self.parsed_signatures

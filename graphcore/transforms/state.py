"""What a part of a graph does with variables and tables, and what its loader does with them first."""

from functools import cached_property

from graphcore._core.edit import surveys
from graphcore._core.edit.draft import Draft
from graphcore._core.edit.inlining import inline_calls
from graphcore._core.edit.instances import Instances
from graphcore._core.edit.resources import Resource, Tracer, Use
from graphcore.files.reading import read_part
from graphcore.graph import Graph
from graphcore.messages import MetaGraphDef
from graphcore.transforms.drafts import draft_of

INIT_SIGNATURE = "__saved_model_init_op"
MAIN_OP_COLLECTION = "saved_model_main_op"
TABLE_INITIALISERS = (
    "InitializeTable",
    "InitializeTableV2",
    "InitializeTableFromDataset",
    "InitializeTableFromTextFile",
    "InitializeTableFromTextFileV2",
    "LookupTableImport",
    "LookupTableImportV2",
)
_TABLE_FILLERS = (*TABLE_INITIALISERS, "LookupTableInsert", "LookupTableInsertV2")


class Part:
    """A draft of what some nodes need, or of the whole graph, with its calls inlined."""

    def __init__(self, graph: Graph, nodes: list[str] | None) -> None:
        self.draft: Draft = draft_of(graph)
        self.instances = Instances(self.draft, graph._op_list())
        if nodes is not None:
            surveys.keep_upstream(self.draft, nodes)
        inline_calls(self.instances)
        if nodes is not None:
            surveys.keep_upstream(self.draft, nodes)

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.instances)

    def uses_of(self, resource: Resource) -> list[Use]:
        """Of a resource that any part of this graph knows."""
        own = self.tracer.resources.get(resource.key)
        return own.uses if own else []


class Setup:
    """What runs when a model is loaded: its restore op, then its init op. Edits may have dropped both."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph._unedited or graph
        source = graph._source
        self.meta_graph = (
            read_part(source, MetaGraphDef, source.meta_graph_rest) if source else MetaGraphDef()
        )
        named = self.meta_graph.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE].name
        collections = self.meta_graph.collection_def
        listed = [collections[key].node_list.value for key in (MAIN_OP_COLLECTION, "legacy_init_op")]
        self.init_op = self._first_node([named, *listed[0], *listed[1]])
        self.restore_op = self._first_node([self.meta_graph.saver_def.restore_op_name])

    def _first_node(self, names: list[str]) -> str | None:
        nodes = (name.partition(":")[0] for name in names)
        return next((node for node in nodes if self.graph._find_operation(node)), None)

    @cached_property
    def initialising(self) -> Part:
        return Part(self.graph, [self.init_op] if self.init_op else [])

    @cached_property
    def restoring(self) -> Part:
        """A file that does not name its restore op may still have one."""
        if self.restore_op:
            return Part(self.graph, [self.restore_op])
        groups = self.graph._operations_of_type("NoOp")
        savers = [op.name for op in groups if op.name.rpartition("/")[2] == "restore_all"]
        return Part(self.graph, savers or None)

    def restores(self, resource: Resource) -> list[Use]:
        """The nodes that fill a table or the like from the checkpoint."""
        uses = self.restoring.uses_of(resource)
        return [use for use in uses if self.restore_op or surveys.is_restoring(self.restoring.draft, use.top)]

    def would_lose(self, resource: Resource) -> bool:
        """Whether a table or the like gets its contents from a node that the part which uses it lacks."""
        kept = {use.name for use in resource.uses}
        skipped = [use for use in self.initialising.uses_of(resource) if use.name not in kept]
        if is_table(resource):
            skipped = [use for use in skipped if use.op in _TABLE_FILLERS]
            if not any(use.op in _TABLE_FILLERS for use in resource.uses):
                return bool(kept)
        return bool(kept and (skipped or self.restores(resource)))


def is_table(resource: Resource) -> bool:
    return "HashTable" in resource.op


def described(resource: Resource) -> str:
    kind = "variable" if resource.is_variable else "lookup table" if is_table(resource) else "resource"
    return f"{kind} {resource.name!r}"

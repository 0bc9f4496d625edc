"""What a part of a graph does with variables and tables."""

from collections.abc import Iterable
from functools import cached_property

from graphcore._core.passes import state_queries
from graphcore._core.passes.draft import Draft
from graphcore._core.passes.initialisers import keep_with_initialisers
from graphcore._core.passes.inline import inline_calls
from graphcore._core.passes.instances import Instances
from graphcore._core.passes.resources import Resource, Tracer
from graphcore.graph import Graph
from graphcore.model.table_initialisers import TABLE_INITIALISERS
from graphcore.transforms.drafts import draft_of

_TABLE_FILLERS = (*TABLE_INITIALISERS, "LookupTableInsert", "LookupTableInsertV2")


class InlinedSubgraph:
    """A draft of what some nodes need, or of the whole graph, with its calls inlined.

    The steps of `init_ops` that set up what those nodes use stay too.
    """

    def __init__(
        self,
        graph: Graph,
        nodes: list[str] | None,
        init_ops: Iterable[str] = (),
        keeps_compiled_calls: bool = False,
    ) -> None:
        self.draft: Draft = draft_of(graph)
        self.instances = Instances(self.draft, graph._op_list())
        self.instances.keeps_compiled_calls = keeps_compiled_calls
        self.init_ops = list(init_ops)
        if nodes is not None:
            self.keep(nodes)
        inline_calls(self.instances)
        if nodes is not None:
            self.keep(nodes)

    def keep(self, nodes: list[str]) -> None:
        if self.init_ops:
            keep_with_initialisers(self.instances, nodes, self.init_ops)
            self.init_ops = [name for name in self.init_ops if name in self.draft]
        else:
            state_queries.keep_upstream(self.draft, nodes)

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.instances)


def is_table(resource: Resource) -> bool:
    return "HashTable" in resource.op


def is_never_filled(resource: Resource) -> bool:
    """Whether it is a table that is looked into, and that no node fills."""
    ops = {use.op for use in resource.uses}
    return is_table(resource) and bool(ops) and ops.isdisjoint(_TABLE_FILLERS)


def described(resource: Resource) -> str:
    kind = "variable" if resource.is_variable else "lookup table" if is_table(resource) else "resource"
    return f"{kind} {resource.name!r}"

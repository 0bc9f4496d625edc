from collections.abc import Iterable

from graphcore._core.importer.workspace import Workspace
from graphcore._core.ir.module import Module

def unfed_placeholders(
    graph: Workspace, outputs: list[str], fed: Iterable[str], offered: Iterable[str] = ()
) -> list[str]: ...
def unfed_placeholders_of_each(
    graph: Workspace, groups: list[list[str]], fed: Iterable[str]
) -> list[list[str]]: ...
def needed_by_each(module: Module, groups: list[list[str]], nodes: Iterable[int]) -> list[list[int]]: ...

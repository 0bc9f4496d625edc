from collections.abc import Callable

from graphcore._core.importer.workspace import Workspace

class FunctionBody:
    ops: dict[str, int]
    devices: dict[str, int]
    references: set[str]
    noted: list[tuple[str, str, bool]]
    clashes: list[tuple[str, str]]
    constants: dict[int, int]

def function_bodies(graph: Workspace, is_noted: Callable[[str], object]) -> dict[str, FunctionBody]: ...
def gradient_functions(graph: Workspace) -> dict[str, str]: ...
def untyped_arguments(graph: Workspace) -> list[tuple[str, str]]: ...

from collections.abc import Callable

from graphcore._core.ir.module import Module
from graphcore._core.passes.resources import Resource, Tracer

def freeze_variables(
    tracer: Tracer,
    rewrite_header: Callable[[bytes, str, dict[int, Resource], dict[int, Resource], list[str]], bytes],
    prunes_control_edges: bool = True,
) -> None: ...
def move_name_to_producer(module: Module, name: str, may_rename: Callable[[str], bool]) -> None: ...
def frozen_holders(tracer: Tracer) -> list[tuple[Resource, str, str, list[str]]]: ...

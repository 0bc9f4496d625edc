from collections.abc import Callable

from graphcore._core.passes.draft import Draft
from graphcore._core.passes.resources import Resource, Tracer

def freeze_variables(
    tracer: Tracer,
    rewrite_header: Callable[[bytes, str, dict[int, Resource], dict[int, Resource], list[str]], bytes],
    prunes_control_edges: bool = True,
) -> None: ...
def move_name_to_producer(draft: Draft, name: str, may_rename: Callable[[str], bool]) -> None: ...
def take_variables(tracer: Tracer) -> list[tuple[Resource, str, str, list[str]]]: ...

from collections.abc import Callable

from graphcore._core.edit.draft import Draft
from graphcore._core.edit.resources import Resource, Tracer

def freeze_variables(
    tracer: Tracer,
    rewrite_header: Callable[[bytes, str, dict[int, Resource], dict[int, Resource], list[str]], bytes],
    prunes_control_edges: bool = True,
) -> None: ...
def pass_name_up(draft: Draft, name: str, may_rename: Callable[[str], bool]) -> None: ...
def take_variables(tracer: Tracer) -> list[tuple[Resource, str, str, list[str]]]: ...

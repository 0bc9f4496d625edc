from collections.abc import Callable

from graphcore._core.edit.resources import Resource, Tracer

def freeze_variables(
    tracer: Tracer,
    rewrite_header: Callable[[bytes, str, dict[int, Resource], dict[int, Resource], list[str]], bytes],
) -> None: ...
def take_variables(tracer: Tracer) -> list[tuple[Resource, str, str, list[str]]]: ...

from graphcore._core.importer.workspace import Workspace
from graphcore.errors import OpError

class Job:
    uniquify_names: bool
    uniquify_prefix: bool
    skip_mapped_nodes: bool
    validate_shape: bool
    validate_colocation_constraints: bool
    lenient: bool
    ignores_hints: bool
    follows_python: bool
    faults: list[tuple[str, str | None, OpError]] | None
    def __init__(self, graph: Workspace) -> None: ...
    @property
    def narrowed(self) -> bool: ...
    @property
    def stage(self) -> bytes: ...

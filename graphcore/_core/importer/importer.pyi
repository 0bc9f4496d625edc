from collections.abc import Callable, Iterable
from typing import final

from graphcore._core.importer.job import Job

@final
class Importer(Job):
    def run(
        self,
        graph_def: bytes | memoryview,
        *,
        prefix: str = "",
        input_map: Iterable[tuple[str, str]] = (),
        control_dependencies: Iterable[str] = (),
        place: Callable[[str], str] | None = None,
        op_list: bytes = b"",
        tensors_read: list[str] | None = None,
    ) -> None: ...
    def find_node(self, name: str) -> int: ...
    def find_tensor(self, name: str) -> tuple[int, int]: ...
    def missing_keys(self) -> list[str]: ...
    def free_nodes(self) -> list[int]: ...
    def colocate(self) -> None: ...

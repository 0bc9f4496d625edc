from typing import Any

from numpy.typing import NDArray

from graphcore._core.checkpoints.table import Table

class Pieces:
    def __init__(self, table: Table, name: str) -> None: ...
    def read(
        self, shards: object, region: tuple[range, ...], room: memoryview | None = None
    ) -> NDArray[Any]: ...

from typing import Any

from numpy.typing import NDArray

from graphcore._core.checkpoints.entries import Entry

class SliceIndex:
    keys: list[bytes]
    def add_file(self, header: memoryview, file_size: int) -> None: ...
    def finish(self) -> dict[bytes, bytes]: ...

def read_slice(stored: memoryview, entry: Entry, room: memoryview | None = None) -> NDArray[Any]: ...

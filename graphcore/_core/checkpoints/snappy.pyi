from typing import Any

from numpy.typing import NDArray

def decompress(block: bytes | NDArray[Any]) -> bytes: ...

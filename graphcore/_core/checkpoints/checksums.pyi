from typing import Any

from numpy.typing import NDArray

def masked_crc(data: bytes | NDArray[Any], before: bytes | None = None) -> int: ...

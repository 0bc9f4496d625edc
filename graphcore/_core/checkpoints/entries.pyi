from graphcore._core.views.dtype import DType

class Entry:
    dtype_number: int
    shape: tuple[int, ...]
    shard_id: int
    size: int
    is_partitioned: bool
    is_opaque: bool
    def dtype(self) -> DType: ...

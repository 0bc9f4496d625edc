from typing import final

from graphcore._core.edit.instances import Instances

VARIABLE_OPS: frozenset[str]

@final
class Use:
    name: str
    op: str
    takes_ref: bool
    top: int

@final
class Resource:
    key: tuple[str, bytes, bytes]
    name: str
    op: str
    function: str
    is_variable: bool
    is_read: bool
    dtype: int
    shape: bytes
    uses: list[Use]

@final
class Tracer:
    resources: dict[tuple[str, bytes, bytes], Resource]
    def __init__(self, instances: Instances) -> None: ...

from typing import final

from graphcore._core.passes.draft import Draft

@final
class Instances:
    keeps_compiled_calls: bool
    def __init__(self, graph: Draft, op_list: bytes) -> None: ...

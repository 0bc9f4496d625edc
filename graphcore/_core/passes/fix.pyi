from collections.abc import Callable

from graphcore._core.ir.module import Module
from graphcore.messages import NodeDef
from graphcore.symbolic_shapes import Shape

def fix(
    module: Module,
    stand_ins: dict[str, NodeDef],
    kept_names: list[str],
    shape_of: Callable[[int, int], Shape],
    new_header: Callable[[bytes, str, list[int]], bytes],
) -> dict[str, str]: ...

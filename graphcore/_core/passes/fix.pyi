from collections.abc import Callable

from graphcore._core.passes.instances import Instances
from graphcore.messages import NodeDef
from graphcore.symbolic_shapes import Shape

def fix(
    instances: Instances,
    stand_ins: list[tuple[str, bool, NodeDef]],
    kept_names: list[str],
    shape_of: Callable[[int, int], Shape],
    new_header: Callable[[bytes, str, list[int]], bytes],
) -> dict[str, str]: ...

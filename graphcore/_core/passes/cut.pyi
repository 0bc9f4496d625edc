from collections.abc import Iterable

from graphcore._core.ir.module import Module
from graphcore.messages import NodeDef

def cut(
    module: Module,
    stand_ins: dict[str, NodeDef],
    output_names: list[str] | None,
    served: Iterable[str] = (),
) -> dict[str, str]: ...

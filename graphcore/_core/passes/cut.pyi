from collections.abc import Iterable

from graphcore._core.passes.draft import Draft
from graphcore._core.passes.instances import Instances
from graphcore.messages import NodeDef

def cut(
    instances: Instances,
    stand_ins: list[tuple[str, bool, NodeDef]],
    output_names: list[str] | None,
    served: Iterable[str] = (),
) -> dict[str, str]: ...
def needed_among(draft: Draft, outputs: Iterable[str], candidates: Iterable[str]) -> list[str]: ...

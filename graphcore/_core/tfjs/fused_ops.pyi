from typing import Any, TypeAlias

_Json: TypeAlias = dict[str, Any]

def public_nodes(nodes: list[_Json], lengths: dict[str, int], function: _Json | None) -> list[_Json]: ...

from collections.abc import Sequence

from graphcore.model.stored_values import StoredValue

def constants_as_graph_def(constants: list[tuple[str, str, Sequence[str], StoredValue]]) -> memoryview: ...

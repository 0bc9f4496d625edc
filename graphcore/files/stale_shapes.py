"""Finds the recorded shapes that fit their own node, but contradict a later one."""

from graphcore._core.importer.hints import distrust_hints, narrowing_ancestors
from graphcore._core.importer.importer import Importer
from graphcore._core.views.graph import GraphRows

# Each trial is a whole import. The first ones suspect only the records nearest to a failure.
_NEAR_TRIALS = 6
_MOST_TRIALS = 10


def distrust_stale_shapes(
    final: Importer, graph_def: bytes | memoryview, op_list: bytes, tensors_read: list[str]
) -> None:
    """Tells an importer, before it runs, which recorded shapes to ignore so that the shape rules pass."""
    stale: set[int] = set()
    for trial in range(_MOST_TRIALS):
        scratch = GraphRows()
        importer = Importer(scratch)
        importer.lenient, importer.faults = True, []
        distrust_hints(importer, stale)
        with scratch._transaction():
            importer.run(graph_def, op_list=op_list, tensors_read=tensors_read)
            failed = [name for kind, name, _ in importer.faults if kind == "shape" and name is not None]
            suspects = narrowing_ancestors(importer, failed, trial < _NEAR_TRIALS)
        if not suspects:
            break
        stale.update(suspects)
    distrust_hints(final, stale)

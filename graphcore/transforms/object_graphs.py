"""Finds a variable's checkpoint entry as `tf.saved_model.load` does: through the objects that were saved.

`tf.saved_model.save` of a Keras 3 model writes a restore op that fills copies which no signature reads.
"""

from contextlib import suppress

from google.protobuf.message import DecodeError

from graphcore import dtypes, errors
from graphcore.checkpoints import Checkpoint
from graphcore.graph import Graph
from graphcore.messages import SavedObjectGraph, TrackableObjectGraph

_OBJECTS_ENTRY = "_CHECKPOINTABLE_OBJECT_GRAPH"


def entries_by_handle(graph: Graph, saved: SavedObjectGraph, checkpoint: Checkpoint) -> dict[str, str]:
    """For the name of each node that a signature's call captures as a variable, that of its entry."""
    if _OBJECTS_ENTRY not in checkpoint:
        return {}
    entries = _entries_by_object(saved, _stored_objects(checkpoint))
    found: dict[str, str] = {}
    for call in graph._operations_of_type("StatefulPartitionedCall"):
        if function := saved.concrete_functions.get(call.get_attr("f").name):
            captures = zip(reversed(call.inputs), reversed(function.bound_inputs), strict=False)
            found |= {handle.op.name: entries[owner] for handle, owner in captures if owner in entries}
    return found


def _stored_objects(checkpoint: Checkpoint) -> TrackableObjectGraph:
    if checkpoint.dtype(_OBJECTS_ENTRY) == dtypes.string and checkpoint.shape(_OBJECTS_ENTRY) == ():
        with suppress(DecodeError):
            return TrackableObjectGraph.FromString(checkpoint[_OBJECTS_ENTRY].item())
    raise errors.DataLossError(None, None, f"{_OBJECTS_ENTRY!r} in {checkpoint.prefix} is damaged.")


def _entries_by_object(saved: SavedObjectGraph, stored: TrackableObjectGraph) -> dict[int, str]:
    """Objects are paired by their paths from the root: another checkpoint may number them otherwise."""
    entries: dict[int, str] = {}
    pairs, seen = [(0, 0)], {0}
    for ours, theirs in pairs:  # grows as children are met
        if not (0 <= ours < len(saved.nodes) and 0 <= theirs < len(stored.nodes)):
            continue
        counterpart = stored.nodes[theirs]
        for attribute in counterpart.attributes:
            if attribute.name == "VARIABLE_VALUE":
                entries[ours] = attribute.checkpoint_key
        children = {child.local_name: child.node_id for child in counterpart.children}
        for child in saved.nodes[ours].children:
            if child.node_id not in seen and child.local_name in children:
                seen.add(child.node_id)
                pairs.append((child.node_id, children[child.local_name]))
    return entries

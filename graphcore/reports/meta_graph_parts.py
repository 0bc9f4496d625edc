"""Reads the parts of a meta graph that change what a model does, for `diff`."""

from graphcore.files.reading import read_part
from graphcore.files.sources import Source
from graphcore.messages import MetaGraphDef, SavedObjectGraph
from graphcore.model.batches import asset_definitions, init_op_names
from graphcore.model.object_graphs import object_paths
from graphcore.model.stored_collections import ASSETS_COLLECTION, LEGACY_INIT_COLLECTION, MAIN_OP_COLLECTION
from graphcore.names import with_port, without_port

_COMPARED_COLLECTIONS = (ASSETS_COLLECTION, LEGACY_INIT_COLLECTION, MAIN_OP_COLLECTION)


class MetaGraphParts:
    def __init__(self, source: Source) -> None:
        meta_graph = read_part(source, MetaGraphDef, source.meta_graph_rest)
        self.init_op = next(iter(init_op_names(meta_graph)), None)
        self.restore_op = without_port(meta_graph.saver_def.restore_op_name) or None
        self.restore_path = without_port(meta_graph.saver_def.filename_tensor_name) or None
        self.captures = _captures(meta_graph.object_graph_def)
        self.asset_files = {
            with_port(each.tensor_info.name): each.filename for each in asset_definitions(source, meta_graph)
        }
        self.other_collections = {
            key: collection
            for key, collection in meta_graph.collection_def.items()
            if key not in _COMPARED_COLLECTIONS and collection.WhichOneof("kind")
        }


def _captures(saved: SavedObjectGraph) -> dict[str, list[str]] | None:
    """Lists, for each trace of each saved function, the variables that it captures. No node shows those."""
    if not saved.nodes:
        return None
    paths = {node: path.removeprefix("/") for node, path in object_paths(saved).items()}
    variables = {node for node in paths if saved.nodes[node].HasField("variable")}
    by_trace = {
        name: f"({', '.join(paths[node] for node in trace.bound_inputs if node in variables)})"
        for name, trace in saved.concrete_functions.items()
    }
    found = {}
    for node, path in paths.items():
        bare = saved.nodes[node].bare_concrete_function.concrete_function_name
        names = [bare] if bare else saved.nodes[node].function.concrete_functions
        if names and not path.startswith("signatures/"):
            found[path] = [by_trace.get(name, "()") for name in names]
    # A function also has each of its traces as a child.
    return {path: traces for path, traces in found.items() if path.rpartition("/")[0] not in found}

"""`train.import_meta_graph`: a meta graph's nodes and collections, without its weights."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn

from graphcore.compat.graph_keys import GraphKeys
from graphcore.compat.importing import import_graph_def
from graphcore.compat.variables import ImportedVariable
from graphcore.files import sniffing
from graphcore.files.local_files import AnyPath, local_path
from graphcore.files.reading import message_in
from graphcore.files.sources import open_whole
from graphcore.graph import Graph, get_default_graph
from graphcore.messages import MetaGraphDef, SaverDef, VariableDef, is_message
from graphcore.names import without_port

_VARIABLE_KEYS = (
    GraphKeys.GLOBAL_STEP,
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
)
# TensorFlow makes objects of these that only serve to differentiate or to run the graph.
_SKIPPED_KEYS = (GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT, GraphKeys.QUEUE_RUNNERS)


class ImportedSaver:
    """It names the nodes that save and restore, and cannot run them."""

    def __init__(self, saver_def: SaverDef, scope: str) -> None:
        self.saver_def = saver_def
        for field in ("filename_tensor_name", "save_tensor_name", "restore_op_name"):
            setattr(saver_def, field, scope + getattr(saver_def, field))

    def as_saver_def(self) -> SaverDef:
        return self.saver_def

    def restore(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError(
            "graphcore does not run graphs. The nodes are there without a restore; for the weights, use "
            "graphcore.read_checkpoint or transforms.freeze."
        )

    save = restore


def import_meta_graph(
    meta_graph_or_file: MetaGraphDef | AnyPath,
    clear_devices: bool = False,
    import_scope: str | None = None,
    *,
    input_map: Mapping[str, Any] | None = None,
) -> ImportedSaver | None:
    """Adds the nodes and collections to the default graph. Gives None if the meta graph has no saver."""
    meta_graph, graph = _own_copy(meta_graph_or_file), get_default_graph()
    if clear_devices:
        for node in meta_graph.graph_def.node:
            node.device = ""
    scope = graph.unique_name(import_scope or "", mark_as_used=False)
    prefix = f"{scope.removesuffix('/')}/" if scope else ""
    with graph._transaction():
        op_list = meta_graph.meta_info_def.stripped_op_list
        import_graph_def(
            meta_graph.graph_def, input_map, name=import_scope or scope, producer_op_list=op_list
        )
        collections = _collections(meta_graph, graph, prefix)
    for key, items in collections.items():
        for item in items:
            graph.add_to_collection(key, item)
    return ImportedSaver(meta_graph.saver_def, prefix) if meta_graph.HasField("saver_def") else None


def _own_copy(source: Any) -> MetaGraphDef:
    if is_message(source, "MetaGraphDef"):
        return MetaGraphDef.FromString(source.SerializeToString())
    opened = open_whole(local_path(source))
    if opened.kind != sniffing.META_GRAPH_DEF:
        raise ValueError(f"{opened.label} is a {opened.kind}, not a MetaGraphDef. graphcore.load opens it.")
    return message_in(opened, MetaGraphDef)


def _collections(meta_graph: MetaGraphDef, graph: Graph, prefix: str) -> dict[str, list[object]]:
    listed = meta_graph.collection_def.get(GraphKeys.TRAINABLE_VARIABLES)
    trainable = set(listed.bytes_list.value if listed else ())  # old files say so nowhere else

    @cache  # a variable is one object in all its collections
    def variable(serialized: bytes) -> ImportedVariable:
        stored = VariableDef.FromString(serialized)
        handle = graph.get_tensor_by_name(prefix + stored.variable_name)
        initializer = graph.get_operation_by_name(prefix + without_port(stored.initializer_name))
        return ImportedVariable(handle, initializer, stored.trainable or serialized in trainable)

    def item(key: str, kind: str, value: Any) -> object:
        if kind == "node_list":
            return graph.as_graph_element(prefix + value)
        if kind == "bytes_list" and key in _VARIABLE_KEYS:
            return variable(value)
        if kind == "bytes_list" and key == GraphKeys.SAVERS:
            return ImportedSaver(SaverDef.FromString(value), prefix)
        if kind == "bytes_list" and prefix:
            with suppress(UnicodeDecodeError):  # TensorFlow takes text for a name
                return prefix + value.decode()
        return value

    return {
        key: [item(key, kind, value) for value in getattr(collection, kind).value]
        for key, collection in sorted(meta_graph.collection_def.items())
        if key not in _SKIPPED_KEYS and (kind := collection.WhichOneof("kind"))
    }

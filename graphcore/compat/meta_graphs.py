"""Importing and exporting a meta graph's nodes and collections. Its weights are a saver's business."""

import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from graphcore._core.analysis.defaults import without_default_attrs
from graphcore._core.ops import traits
from graphcore._core.ops.registry import op_definition
from graphcore._core.wire.validation import DamagedMessage
from graphcore.compat import versions
from graphcore.compat.graph_keys import GraphKeys
from graphcore.compat.importing import import_serialized, parse_graph_def
from graphcore.compat.io import write_graph
from graphcore.compat.savers import Saver
from graphcore.compat.strings import as_bytes
from graphcore.compat.variables import Variable, global_variables
from graphcore.files import sniffing
from graphcore.files.local_files import AnyPath, local_path
from graphcore.files.meta_graphs import MetaGraph
from graphcore.files.reading import message_in, read_part
from graphcore.files.sources import Source, explain_damage, open_whole
from graphcore.graph import Graph, get_default_graph
from graphcore.messages import GraphDef, MetaGraphDef, OpList, SaverDef, VariableDef, is_message
from graphcore.model.stored_collections import VARIABLE_KEYS as _VARIABLE_KEYS

ImportedSaver = Saver  # Released pickles use this name.

# TensorFlow makes objects of these that only serve to differentiate or to run the graph. Here they stay
# bytes, which are of no use once an import has changed the names in them.
_RAW_KEYS = (GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT, GraphKeys.QUEUE_RUNNERS)


def read_meta_graph_file(filename: AnyPath) -> MetaGraphDef:
    return message_in(_opened(filename), MetaGraphDef)


def _opened(filename: AnyPath) -> Source:
    opened = open_whole(local_path(filename))
    if opened.kind != sniffing.META_GRAPH_DEF:
        raise ValueError(f"{opened.label} is a {opened.kind}, not a MetaGraphDef. graphcore.load opens it.")
    return opened


def import_meta_graph(
    meta_graph_or_file: MetaGraphDef | AnyPath,
    clear_devices: bool = False,
    import_scope: str | None = None,
    *,
    input_map: Mapping[str, Any] | None = None,
    graph: Graph | None = None,
) -> Saver | None:
    """Adds the nodes and collections to the default graph, and gives its saver or one of all variables.

    Gives None if it has no saver, and no global variable's name starts with `import_scope`.
    """
    meta_graph, graph_def = _parts(meta_graph_or_file)
    with (graph or get_default_graph()).as_default() as graph:
        scope = graph.unique_name(import_scope or "", mark_as_used=False).removesuffix("/")
        _import(meta_graph, graph_def, graph, clear_devices, import_scope, input_map)
        if meta_graph.HasField("saver_def"):
            return Saver.from_proto(meta_graph.saver_def, scope)
        return Saver() if global_variables(import_scope) else None


def import_scoped_meta_graph(
    meta_graph_or_file: MetaGraphDef | AnyPath,
    clear_devices: bool = False,
    graph: Graph | None = None,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
) -> dict[str, Variable]:
    """Returns the global variables, by the names that the meta graph has for them."""
    with (graph or get_default_graph()).as_default() as graph:
        return _import(*_parts(meta_graph_or_file), graph, clear_devices, import_scope, input_map)


def _parts(source: Any) -> tuple[MetaGraphDef, memoryview]:
    """Returns a meta graph without its GraphDef, and the bytes of that, which need no message."""
    if is_message(source, "MetaGraphDef"):
        opened = Source("the given message", memoryview(source.SerializeToString()))
    else:
        opened = _opened(source)
    try:
        whole = MetaGraph(opened.graph_def)
    except DamagedMessage as error:
        raise explain_damage(opened, error) from None
    return read_part(opened, MetaGraphDef, whole.without_graph()), whole.graph_def() or memoryview(b"")


def _import(
    meta_graph: MetaGraphDef,
    graph_def: bytes | memoryview,
    graph: Graph,
    clear_devices: bool,
    import_scope: str | None,
    input_map: Mapping[str, Any] | None,
) -> dict[str, Variable]:
    if clear_devices:
        message = parse_graph_def(graph_def)
        for node in message.node:
            node.device = ""
        graph_def = message.SerializeToString()
    scope = graph.unique_name(import_scope or "", mark_as_used=False)
    prefix = f"{scope.removesuffix('/')}/" if scope else ""
    with graph._transaction():
        op_list = meta_graph.meta_info_def.stripped_op_list
        import_serialized(graph_def, input_map, None, import_scope or scope, op_list)
        collections = _collections(meta_graph, graph, prefix)
    for key, items in collections.items():
        for item in items:
            graph.add_to_collection(key, item)
    variables: list[Any] = collections.get(GraphKeys.GLOBAL_VARIABLES, [])
    return {one.name.removeprefix(prefix): one for one in variables}


def _collections(meta_graph: MetaGraphDef, graph: Graph, prefix: str) -> dict[str, list[object]]:
    listed = meta_graph.collection_def.get(GraphKeys.TRAINABLE_VARIABLES)
    trainable = set(listed.bytes_list.value if listed else ())  # old files say so nowhere else

    @cache  # a variable is one object in all its collections
    def variable(serialized: bytes) -> Variable:
        found = Variable.__new__(Variable)
        found._read_proto(VariableDef.FromString(serialized), graph, prefix)
        found.trainable |= serialized in trainable
        return found

    def items(key: str, kind: str, values: list[Any]) -> list[object]:
        if kind == "bytes_list" and key in _VARIABLE_KEYS:
            return list(map(variable, values))
        return [item(key, kind, value) for value in values]

    def item(key: str, kind: str, value: Any) -> object:
        if kind == "node_list":
            return graph.as_graph_element(prefix + value)
        if kind == "bytes_list" and key == GraphKeys.SAVERS:
            return Saver.from_proto(SaverDef.FromString(value), prefix[:-1])
        if kind == "bytes_list" and prefix:
            with suppress(UnicodeDecodeError):  # TensorFlow takes text for a name
                return prefix + value.decode()
        return value

    return {
        key: items(key, kind, getattr(collection, kind).value[:])
        for key, collection in sorted(meta_graph.collection_def.items())
        if not (prefix and key in _RAW_KEYS) and (kind := collection.WhichOneof("kind"))
    }


def export_meta_graph(
    filename: AnyPath | None = None,
    meta_info_def: Any = None,
    graph_def: GraphDef | None = None,
    saver_def: SaverDef | None = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
) -> MetaGraphDef:
    """Gives the default graph with its collections, and writes that to `filename` if there is one.

    The nodes of other savers stay, whatever `clear_extraneous_savers` says.
    """
    if export_scope:
        raise NotImplementedError("graphcore exports whole graphs. Take a part with transforms.cut first.")
    graph, meta_graph = graph or get_default_graph(), MetaGraphDef()
    content = (graph.as_graph_def(add_shapes=True) if graph_def is None else graph_def).SerializeToString()
    meta_graph.graph_def.ParseFromString(
        without_default_attrs(content)[0] if strip_default_attrs else content
    )
    for node in meta_graph.graph_def.node if clear_devices else ():
        node.device = ""
    info = meta_graph.meta_info_def
    info.ParseFromString(b"" if meta_info_def is None else meta_info_def.SerializeToString())
    info.tensorflow_version, info.tensorflow_git_version = versions.VERSION, versions.GIT_VERSION
    info.stripped_default_attrs |= strip_default_attrs
    if not info.stripped_op_list.op:
        info.stripped_op_list.CopyFrom(stripped_op_list_for_graph(meta_graph.graph_def))
    if saver_def is not None:
        meta_graph.saver_def.ParseFromString(saver_def.SerializeToString())
    for key in graph.get_all_collection_keys() if collection_list is None else collection_list:
        try:
            for item in graph.get_collection(key):
                _add_item(meta_graph.collection_def[key], key, item)
        except (TypeError, ValueError) as error:
            del meta_graph.collection_def[key]
            warnings.warn(f"The meta graph leaves out the collection {key!r}: {error}", stacklevel=2)
    if filename:
        write_graph(meta_graph, *os.path.split(local_path(filename)), as_text)
    return meta_graph


def _add_item(collection: Any, key: str, item: Any) -> None:
    earlier = collection.WhichOneof("kind")
    if isinstance(item, Saver) or (isinstance(item, Variable) and key in _VARIABLE_KEYS):
        collection.bytes_list.value.append(item.to_proto().SerializeToString())
    elif isinstance(item, str | bytes):
        collection.bytes_list.value.append(as_bytes(item))
    elif isinstance(item, int) and earlier != "float_list":
        collection.int64_list.value.append(item)
    elif isinstance(item, int | float):
        collection.float_list.value.append(item)
    elif hasattr(item, "type_url"):
        collection.any_list.value.add(type_url=item.type_url, value=item.value)
    elif hasattr(item, "graph") and hasattr(item, "name"):
        collection.node_list.value.append(item.name)
    else:
        raise TypeError(f"it cannot hold {item!r}.")
    if earlier not in (None, collection.WhichOneof("kind")):
        raise TypeError(f"{item!r} is of another kind than the items before it.")


def ops_used_by_graph_def(graph_def: GraphDef) -> list[str]:
    """Lists the ops of the graph and of the functions that it calls, but not those functions."""
    functions = {function.signature.name: function for function in graph_def.library.function}
    used: set[str] = set()
    pending = [graph_def.node]
    while pending:
        nodes = pending.pop()
        names = {node.op for node in nodes}
        if not names.isdisjoint(traits.CALL_OPS):
            names |= {node.attr["f"].func.name for node in nodes if node.op in traits.CALL_OPS}
        pending += [functions[name].node_def for name in names - used if name in functions]
        used |= names
    return sorted(used - functions.keys())


def stripped_op_list_for_graph(graph_def: GraphDef) -> OpList:
    op_list = OpList()
    for definition in filter(None, map(op_definition, ops_used_by_graph_def(graph_def))):
        op_list.op.add().ParseFromString(definition)
    return op_list


def create_meta_graph_def(**options: Any) -> MetaGraphDef:
    return export_meta_graph(**options)


def export_scoped_meta_graph(filename: AnyPath | None = None, **options: Any) -> tuple[MetaGraphDef, Any]:
    """Returns the global variables too, by their names."""
    variables = (options.get("graph") or get_default_graph()).get_collection(GraphKeys.GLOBAL_VARIABLES)
    return export_meta_graph(filename, **options), {one.name: one for one in variables}

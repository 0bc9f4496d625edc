"""TensorFlow's Python `import_graph_def`."""

from collections.abc import Iterable, Mapping
from typing import Any

from google.protobuf.message import DecodeError

from graphcore._core.building.blocks import apply_blocks, control_inputs_for
from graphcore._core.building.conversion import as_tensor
from graphcore._core.importer.importer import Importer
from graphcore._core.ops.registry import op_definition
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.wire.serialising import graph_def_bytes
from graphcore._core.wire.validation import DamagedMessage
from graphcore.errors import InvalidArgumentError
from graphcore.graph import Graph, get_default_graph
from graphcore.messages import AttrValue, GraphDef, OpDef, OpList, is_message
from graphcore.model.record import close_batch
from graphcore.names import is_control


def import_graph_def(
    graph_def: GraphDef,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: object = None,
    producer_op_list: OpList | None = None,
) -> list[Tensor | Operation] | None:
    """Imports into the default graph, under the name scope `name`, or else "import".

    In `return_elements` a name with a colon gives a tensor, and any other an operation. A value of
    `input_map` that is no tensor becomes a constant. With `producer_op_list`, attrs that only the producer
    knew are left out where they hold its default. `op_dict` has no effect.
    """
    if not is_message(graph_def, "GraphDef"):
        raise TypeError(f"graph_def must be a GraphDef, not {type(graph_def).__name__}.")
    return import_serialized(graph_def_bytes(graph_def), input_map, return_elements, name, producer_op_list)


def import_serialized(
    graph_def: bytes | memoryview,
    input_map: Mapping[str, Any] | None,
    return_elements: Iterable[str] | None,
    name: str | None,
    producer_op_list: OpList | None,
) -> list[Tensor | Operation] | None:
    if not isinstance(input_map, Mapping | None):
        raise TypeError(f"input_map must be a dict, not {type(input_map).__name__}.")
    mapped = {_text(key, "A key of input_map"): value for key, value in (input_map or {}).items()}
    wanted = [_text(element, "An entry of return_elements") for element in return_elements or ()]
    if producer_op_list is not None:
        graph_def = _without_foreign_defaults(graph_def, producer_op_list)
    graph = get_default_graph()
    try:
        with graph._transaction():
            graph._require_open()
            importer = _run(graph, graph_def, mapped, name)
            found = [_imported(graph, importer, element) for element in wanted]
    except (InvalidArgumentError, DamagedMessage) as error:
        raise ValueError(str(error)) from error.__cause__
    return None if return_elements is None else found


def _imported(graph: Graph, importer: Importer, name: str) -> Tensor | Operation:
    from graphcore.importing import imported_element  # Most imports need nothing of that slow module.

    if ":" in name:
        return imported_element(graph, importer, name)
    return graph._operation_at(importer.find_node(name))


def _run(graph: Graph, content: bytes | memoryview, mapped: dict[str, Any], name: str | None) -> Importer:
    with graph.name_scope("import" if name is None else name) as scope:
        input_map = _named_map(graph, mapped, name)
    first = graph._num_rows
    close_batch(graph)
    importer = Importer(graph)
    importer.follows_python = importer.uniquify_names = True
    needs_operations = any(map(callable, graph._scopes.devices))
    importer.run(
        content,
        prefix=scope[:-1],
        input_map=input_map,
        control_dependencies=[op.name for op in control_inputs_for(graph, [])],
        place=None if needs_operations else graph._placed,
    )
    if missing := importer.missing_keys():
        raise ValueError(f"input_map has keys that the GraphDef lacks: {', '.join(map(repr, missing))}.")
    if needs_operations:
        for op in map(graph._operation_at, importer.free_nodes()):
            op._set_device(graph._placed(op.device, op))
    importer.colocate()
    apply_blocks(graph, first, imported=True)
    return importer


def _named_map(graph: Graph, mapped: dict[str, Any], name: str | None) -> list[tuple[str, str]]:
    pairs = []
    for key, value in mapped.items():
        from graphcore.importing import input_name

        if not isinstance(value, Tensor | Operation):
            if name == "":
                raise ValueError(
                    f"The value for {key!r} is no tensor, so the import needs a name to put it under."
                )
            with graph.name_scope(f"{graph.get_name_scope()}/_inputs/"):
                value = as_tensor(graph, value, None)
        if is_control(key) and isinstance(value, Tensor):
            value = value.op
        pairs.append((key, input_name(value, graph)))
    return pairs


def parse_graph_def(content: bytes | memoryview) -> GraphDef:
    try:
        return GraphDef.FromString(content)
    except DecodeError as error:
        raise ValueError(f"The GraphDef is cut short or damaged: {error}") from None


def _without_foreign_defaults(graph_def: bytes | memoryview, producer_op_list: OpList) -> bytes | memoryview:
    foreign = {}
    for theirs in producer_op_list.op:
        if definition := op_definition(theirs.name):
            declared = {attr.name for attr in OpDef.FromString(definition).attr}
            foreign[theirs.name] = [
                attr for attr in theirs.attr if attr.name not in declared and attr.HasField("default_value")
            ]
    if not any(foreign.values()):
        return graph_def
    stripped = parse_graph_def(graph_def)
    for node in stripped.node:
        for attr in foreign.get(node.op, ()):
            default = AttrValue.FromString(attr.default_value.SerializeToString())
            if attr.name in node.attr and node.attr[attr.name] == default:
                del node.attr[attr.name]
    return bytes(stripped.SerializeToString())


def _text(name: object, role: str) -> str:
    if not isinstance(name, str | bytes):
        raise TypeError(f"{role} must be a name, not {type(name).__name__}.")
    return name.decode() if isinstance(name, bytes) else name

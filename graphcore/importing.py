"""Merging a GraphDef or a graph into a graph, as TensorFlow's C++ ImportGraphDef does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from graphcore._core.importer.importer import Importer
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.wire.serialising import graph_def_bytes
from graphcore._core.wire.validation import DamagedMessage
from graphcore.errors import InvalidArgumentError
from graphcore.files.content import own_content
from graphcore.graph import Graph
from graphcore.lookup import tensor_of_key
from graphcore.model.record import close_batch, model_of
from graphcore.model.scalar_placeholders import has_scalar_placeholders, scalar_placeholders
from graphcore.model.transfer import copy_for_import, imported_operation, merge_into
from graphcore.names import without_caret, without_port

if TYPE_CHECKING:
    from graphcore.messages import GraphDef

Element = TypeVar("Element")


@dataclass(kw_only=True, slots=True)
class ImportGraphDefOptions:
    """How a GraphDef joins a graph. Keys and requests use its names; values belong to the graph."""

    prefix: str = ""
    uniquify_names: bool = False  # else a name that the graph has already is refused
    uniquify_prefix: bool = False
    input_map: Mapping[str, str | Tensor | Operation] = field(default_factory=dict)  # "x:0", or "^x"
    skip_mapped_nodes: bool = False  # those whose outputs are all mapped
    control_dependencies: Iterable[str | Operation] = field(default_factory=list)
    return_tensors: Iterable[str] = field(default_factory=list)
    return_nodes: Iterable[str] = field(default_factory=list)
    validate_colocation_constraints: bool = True
    validate_shape: bool = True
    default_device: str = ""  # for nodes without one
    propagate_device_spec: bool = False  # no effect: a node has one device here, requested and assigned


@dataclass(frozen=True, slots=True)
class ImportGraphDefResults:
    """What an import was asked to return."""

    return_tensors: list[Tensor | Operation]  # a requested "^a" is an Operation
    return_nodes: list[Operation]
    missing_unused_input_map_keys: list[str]  # that nothing reads, and that the GraphDef lacks


def import_into(
    graph: Graph,
    source: GraphDef | bytes | Graph,
    options: ImportGraphDefOptions | None,
    renames_functions: bool = False,
) -> ImportGraphDefResults:
    if options is None:
        options = ImportGraphDefOptions()
    elif not isinstance(options, ImportGraphDefOptions):
        raise TypeError(f"Expected ImportGraphDefOptions, not {type(options).__name__}.")
    tensors, nodes = _listed(options.return_tensors), _listed(options.return_nodes)
    if nodes and options.skip_mapped_nodes:
        raise _refusal("return_nodes cannot be used with skip_mapped_nodes, which may leave them out")
    importer = Importer(graph)
    importer.uniquify_names, importer.uniquify_prefix = options.uniquify_names, options.uniquify_prefix
    importer.skip_mapped_nodes, importer.validate_shape = options.skip_mapped_nodes, options.validate_shape
    importer.validate_colocation_constraints = options.validate_colocation_constraints
    content: bytes | memoryview
    if isinstance(source, Graph):
        importer.lenient = True  # A graph may hold whatever `load` accepts.
        original, source = source, Graph()
        copy_for_import(original, source)
        op_list, tensors_read = source._op_list(), source._opaque_tensors()
        if renames_functions and not set(source._function_names()).isdisjoint(graph._function_names()):
            from graphcore.model.function_names import without_function_clashes

            content = without_function_clashes(source, graph)
        else:
            content = source._stored_bytes()
    else:
        content, op_list, tensors_read = _serialized(source), b"", []

    with graph._transaction():
        graph._require_open()
        first_node = graph._num_rows
        close_batch(graph)
        if isinstance(source, Graph) and source._model.bindings:
            model_of(graph)  # Later it would take the variables in the source's functions for its own.
        had_scalars = first_node and has_scalar_placeholders(graph)
        try:
            importer.run(
                content,
                prefix=options.prefix,
                input_map=[
                    (
                        _name_for_key(source, key),
                        _name_for_key(graph, input_name(value, graph), as_output=True),
                    )
                    for key, value in options.input_map.items()
                ],
                control_dependencies=[
                    op if isinstance(op, str) else without_caret(input_name(op, graph))
                    for op in _listed(options.control_dependencies)
                ],
                place=lambda device: device or options.default_device,
                op_list=op_list,
                tensors_read=tensors_read,
            )
        except DamagedMessage as error:
            raise _refusal(f"the GraphDef is cut short or damaged: {error}") from None
        names = (_name_for_key(source, name, as_output=True) for name in tensors)
        results = ImportGraphDefResults(
            [imported_element(graph, importer, name) for name in names],
            [graph._operation_at(importer.find_node(name)) for name in nodes],
            importer.missing_keys(),
        )
        if not has_scalar_placeholders(graph):  # The graph takes the older of the two versions.
            scalars = scalar_placeholders(graph, first_node) if had_scalars else []
            if isinstance(source, Graph) and has_scalar_placeholders(source):
                old = scalar_placeholders(source, source._num_rows)
                scalars += filter(None, (imported_operation(graph, importer, op.name) for op in old))
            for op in scalars:
                op.outputs[0].set_shape([])
        if isinstance(source, Graph):
            merge_into(graph, source, importer, first_node, options.prefix)
        return results


def _name_for_key(graph: object, name: str, as_output: bool = False) -> str:
    """Turns a signature's key into its tensor's name, unless a node has that name."""
    if isinstance(graph, Graph) and isinstance(name, str) and not graph._find_operation(without_port(name)):
        tensor = tensor_of_key(graph, name, as_output)
        return name if tensor is None else tensor.name
    return name


def copy_graph(
    source: Graph,
    target: Graph,
    prefix: str = "",
    input_map: Mapping[Tensor, Tensor] | None = None,
    control_dependencies: Iterable[Operation] = (),
    return_tensors: Iterable[Tensor] = (),
) -> list[Tensor]:
    """Copies `source` into `target`, less the nodes that `input_map` replaces. Gives the asked-for copies.

    A function whose name `target` has for another one is renamed.
    """
    if not isinstance(source, Graph) or not isinstance(target, Graph):
        raise TypeError("copy_graph takes two graphs.")
    options = ImportGraphDefOptions(
        prefix=prefix,
        input_map={input_name(key, source): value for key, value in (input_map or {}).items()},
        skip_mapped_nodes=True,
        control_dependencies=control_dependencies,
        return_tensors=[input_name(tensor, source) for tensor in return_tensors],
    )
    return import_into(target, source, options, renames_functions=True).return_tensors  # type: ignore[return-value]


def input_name(element: str | Tensor | Operation, graph: Graph) -> str:
    """Spells a tensor of `graph` as "a:0" and an operation as "^a", as a NodeDef's inputs do."""
    if isinstance(element, str):
        return element
    if not isinstance(element, Tensor | Operation):
        raise TypeError(f"Expected a tensor, an operation or a name, not {type(element).__name__}.")
    if element.graph is not graph:
        raise _refusal(f"{element!r} belongs to another graph")
    return element.name if isinstance(element, Tensor) else f"^{element.name}"


def imported_element(graph: Graph, importer: Importer, name: str) -> Tensor | Operation:
    node, port = importer.find_tensor(name)
    return graph._operation_at(node) if port < 0 else graph._tensor_at(node, port)


def _serialized(graph_def: GraphDef | bytes) -> bytes | memoryview:
    if isinstance(graph_def, bytes | bytearray | memoryview):
        return own_content(graph_def)
    from graphcore.messages import is_message

    if not is_message(graph_def, "GraphDef"):
        raise TypeError(f"Expected a GraphDef, its bytes or a Graph, not {type(graph_def).__name__}.")
    return graph_def_bytes(graph_def)


def _listed(names: Iterable[Element]) -> list[Element]:
    if isinstance(names, str):
        raise TypeError(f"Expected a list of names, not the single name {names!r}.")
    return list(names)


def _refusal(reason: str) -> InvalidArgumentError:
    return InvalidArgumentError(None, None, reason)

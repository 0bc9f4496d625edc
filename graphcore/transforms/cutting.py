"""Takes a part out of a graph."""

from collections.abc import Iterable, Mapping

from graphcore._core.passes.cut import cut as cut_rows
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.initialisers import keep_with_initialisers
from graphcore._core.passes.needed_inputs import unfed_placeholders_of_each
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.graph import Graph
from graphcore.lookup import Key, Named, by_tensor, find_operation, find_output, find_tensor, listed
from graphcore.messages import NodeDef
from graphcore.model.record import model_of
from graphcore.model.scalar_placeholders import record_scalar_shape
from graphcore.names import node_of
from graphcore.symbolic_shapes import GivenShape
from graphcore.transforms.edit import Edit
from graphcore.transforms.serving import add_inputs, keyed, tensors_in
from graphcore.transforms.size_requests import narrows, plain_shape, read_sizes
from graphcore.wording import some


def cut(
    graph: Graph,
    inputs: Named | Iterable[Named] | Mapping[Key, GivenShape] = (),
    outputs: Named | Iterable[Named] | None = None,
) -> Graph:
    """Keeps what `outputs` need once `inputs` are placeholders. Without `outputs`, every end stays.

    An input keeps its dtype, and its shape unless `inputs` maps it to another. It keeps its name if it
    can: "split:1" becomes "split_1:0". The steps of the init op that fill the tables of the part stay too.
    ValueError for a tensor inside a loop.
    """
    edit = Edit(graph)
    if isinstance(inputs, Mapping):
        given = by_tensor(graph, inputs)
    else:
        given = dict.fromkeys(find_tensor(graph, named) for named in listed(inputs))
    ends = None if outputs is None else [_end(graph, named) for named in listed(outputs)]
    if ends == []:
        raise ValueError("cut needs at least one output.")
    sizes = {tensor: read_sizes(tensor.name, shape) for tensor, shape in given.items() if shape is not None}
    # Shapes that narrow one input may fit only the new shape of another, so all are resized together.
    is_resize = not all(narrows(sizes[tensor], tensor.shape) for tensor in sizes)
    resized = {tensor.name: sizes[tensor] for tensor in sizes} if is_resize else {}
    declared = {} if is_resize else {tensor: plain_shape(sizes[tensor]) for tensor in sizes}
    stand_ins = {one.name: _placeholder(one, declared.get(one, one.shape)) for one in given}
    init_ops = model_of(graph).init_ops
    kept = ends and ends + [f"^{name}" for name in init_ops]
    moved = cut_rows(edit.module, stand_ins, kept, () if ends else _served_ends(graph))
    if ends and init_ops:
        nodes = (node_of(moved.get(end, end)) for end in ends)
        keep_with_initialisers(edit.module, [name for name in nodes if name in edit], init_ops)
    drop_unused_functions(edit.module)
    edit.require_no_ref_readers(given, "cut at")
    cause = f"Cannot cut at {some(repr(tensor.name) for tensor in given)}" if given else None
    part = edit.finish(moved, shape_cause=cause)
    placeholders = {f"{op.name}:0" for op in part._operations_of_type("Placeholder")}
    fed = {}
    for tensor in given:
        name = moved.get(tensor.name, tensor.name)
        part._model.assets.pop(name, None)
        if name in placeholders:
            fed[tensor.name] = name
    _add_signature_inputs(part, list(fed.values()))
    resized = {fed[name]: shape for name, shape in resized.items() if name in fed}
    if not resized:
        return part
    from graphcore.transforms.resizing import resize_inputs  # It imports numpy, which is slow.

    return resize_inputs(part, resized)


def _served_ends(graph: Graph) -> list[str]:
    """Returns the outputs of signatures that no node reads. Another output of the same node may be read."""
    names = (name for signature in graph.signatures.values() for name in tensors_in(signature.outputs))
    return [
        name for name in names if (tensor := graph._find_tensor(name)) is not None and not tensor.consumers()
    ]


def _end(graph: Graph, named: Named) -> str:
    found = named if isinstance(named, Operation) else find_output(graph, named)
    return found.name if isinstance(found, Tensor) else f"^{find_operation(graph, found).name}"


def _placeholder(tensor: Tensor, shape: TensorShape) -> NodeDef:
    node_def = NodeDef(op="Placeholder")
    node_def.attr["shape"].shape.CopyFrom(shape.as_proto())
    node_def.attr["dtype"].type = tensor.dtype.base_dtype.as_datatype_enum
    record_scalar_shape(tensor.graph, node_def)
    return node_def


def _add_signature_inputs(part: Graph, fed: list[str]) -> None:
    """Adds to each signature the new placeholders that its outputs need, keyed by their names."""
    signatures, new = list(part.signatures.values()) if fed else [], set(fed)
    outputs = [tensors_in(signature.outputs) for signature in signatures]
    for signature, reached in zip(signatures, unfed_placeholders_of_each(part, outputs, ()), strict=True):
        needed = sorted(new.intersection(reached).difference(tensors_in(signature.inputs)))
        add_inputs(signature, keyed(map(part.get_tensor_by_name, needed), {}, signature.inputs))

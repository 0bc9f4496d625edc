"""Takes a part out of a graph."""

from collections.abc import Iterable, Mapping

from graphcore._core.edit import cutting
from graphcore._core.edit.draft import Draft
from graphcore._core.edit.functions import drop_unused_functions
from graphcore._core.edit.instances import Instances
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.graph import Graph
from graphcore.lookup import Key, Named, by_tensor, find_operation, find_tensor, listed
from graphcore.messages import NodeDef
from graphcore.transforms.drafts import draft_of, graph_of, stand_in
from graphcore.transforms.resizing import resize_inputs
from graphcore.transforms.signatures import tensor_names
from graphcore.transforms.sizes import GivenShape, narrows, plain_shape, read_sizes


def cut(
    graph: Graph,
    inputs: Named | Iterable[Named] | Mapping[Key, GivenShape] = (),
    outputs: Named | Iterable[Named] | None = None,
) -> Graph:
    """What `outputs` need once `inputs` are placeholders. Without `outputs`, every end of the graph stays.

    An input keeps its dtype, and its shape unless `inputs` maps it to another. It keeps its name if it
    can: "split:1" becomes "split_1:0". ValueError for a tensor inside a loop.
    """
    draft = draft_of(graph)
    if isinstance(inputs, Mapping):
        given = by_tensor(graph, inputs)
    else:
        given = dict.fromkeys(find_tensor(graph, named) for named in listed(inputs))
    ends = None if outputs is None else [_end(graph, named) for named in listed(outputs)]
    if ends == []:
        raise ValueError("cut needs at least one output.")
    stand_ins, resized = [], {}
    for tensor, shape in given.items():
        declared = tensor.shape
        if shape is not None:
            sizes = read_sizes(tensor.name, shape)
            if narrows(sizes, tensor.shape):
                declared = plain_shape(sizes)
            else:
                resized[tensor.name] = sizes
        stand_ins.append(stand_in(tensor, _placeholder(tensor, declared)))
    moved = cutting.cut(Instances(draft, graph._op_list()), stand_ins, ends)
    drop_unused_functions(draft)
    part = graph_of(draft, graph, moved)
    new_names = {tensor.name: moved.get(tensor.name, tensor.name) for tensor in given}
    fed = {old: new for old, new in new_names.items() if _is_placeholder(part, new)}
    _offer_inputs(part, draft, list(fed.values()))
    resized = {fed[name]: sizes for name, sizes in resized.items() if name in fed}
    return resize_inputs(part, resized) if resized else part


def _end(graph: Graph, named: Named) -> str:
    operation = find_operation(graph, named)
    if isinstance(named, Operation) or not operation.outputs or str(named).startswith("^"):
        return f"^{operation.name}"
    return find_tensor(graph, named).name


def _placeholder(tensor: Tensor, shape: TensorShape) -> NodeDef:
    node_def = NodeDef(op="Placeholder")
    node_def.attr["shape"].shape.CopyFrom(shape.as_proto())
    node_def.attr["dtype"].type = tensor.dtype.base_dtype.as_datatype_enum
    return node_def


def _is_placeholder(graph: Graph, name: str) -> bool:
    tensor = graph._find_tensor(name)
    return tensor is not None and tensor.op.type == "Placeholder"


def _offer_inputs(part: Graph, draft: Draft, fed: list[str]) -> None:
    """Adds to each signature the new placeholders that its outputs need, keyed by their names."""
    for signature in part._signatures.values() if part._signatures else ():
        offered = {name for info in signature.inputs.values() for name in tensor_names(info)}
        ends = [name.rpartition(":")[0] for info in signature.outputs.values() for name in tensor_names(info)]
        candidates = [name.removesuffix(":0") for name in fed if name not in offered]
        for name in cutting.needed_among(draft, ends, candidates):
            key, tensor = name, part.get_tensor_by_name(f"{name}:0")
            while key in signature.inputs:
                key += "_"
            info = signature.inputs[key]
            info.name, info.dtype = tensor.name, tensor.dtype.as_datatype_enum
            info.tensor_shape.CopyFrom(tensor.shape.as_proto())

"""Carries signatures over to an edited graph."""

from collections.abc import Callable, Collection, Iterator, Mapping

from graphcore._core.views.tensor_shape import TensorShape
from graphcore.graph import Graph
from graphcore.messages import SignatureDef, TensorInfo

_SPARSE_PARTS = ("values_tensor_name", "indices_tensor_name", "dense_shape_tensor_name")


def followed(
    signatures: Mapping[str, SignatureDef], graph: Graph, moved: Mapping[str, str], unfed: Collection[str]
) -> dict[str, SignatureDef]:
    """Copies, less the tensors that are gone, and less each signature that lost all its outputs."""
    kept = {}
    for name, original in signatures.items():
        signature = SignatureDef.FromString(original.SerializeToString())
        for infos, left_out in ((signature.inputs, unfed), (signature.outputs, ())):
            for key in list(infos):
                if not _follow(infos[key], graph, moved, left_out):
                    del infos[key]
        for key in set(signature.defaults) - set(signature.inputs):
            del signature.defaults[key]
        if signature.outputs or not original.outputs:
            kept[name] = signature
    return kept


def restate_shapes(graph: Graph, inferred: Callable[[str], TensorShape] | None = None) -> None:
    """Gives signatures the shapes that their tensors now have, after telling the graph what is `inferred`."""
    for signature in graph.signatures.values():
        for info in [*signature.inputs.values(), *signature.outputs.values()]:
            tensor = graph._find_tensor(info.name) if ":" in info.name else None
            if tensor is not None:
                if inferred and tensor.shape.is_compatible_with(inferred(tensor.name)):
                    tensor.set_shape(inferred(tensor.name))
                info.tensor_shape.CopyFrom(tensor.shape.as_proto())


def tensor_names(info: TensorInfo) -> list[str]:
    """Each spelled "a:0"; a sparse or composite tensor has several."""
    return [_with_port(getattr(holder, field)) for holder, field in name_fields(info)]


def _follow(info: TensorInfo, graph: Graph, moved: Mapping[str, str], left_out: Collection[str]) -> bool:
    for holder, field in name_fields(info):
        name = getattr(holder, field)
        if _with_port(name) in left_out:
            return False
        name = moved.get(_with_port(name), name)
        setattr(holder, field, name)
        if graph._find_operation(name) is None and graph._find_tensor(name) is None:
            return False
    return True


def name_fields(info: TensorInfo) -> Iterator[tuple[TensorInfo, str]]:
    if info.HasField("name"):
        yield info, "name"
    elif info.HasField("coo_sparse"):
        yield from ((info.coo_sparse, part) for part in _SPARSE_PARTS)
    for component in info.composite_tensor.components:
        yield from name_fields(component)


def _with_port(name: str) -> str:
    return name if ":" in name else f"{name}:0"

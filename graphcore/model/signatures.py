"""Reads signatures, and points them at the tensors of an edited or merged graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, TypeAlias

from graphcore._core.views.elements import Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.dtypes import string
from graphcore.messages import SignatureDef, TensorInfo
from graphcore.model import undoable
from graphcore.names import numbered, with_port

if TYPE_CHECKING:
    from graphcore.graph import Graph
    from graphcore.model.record import Model

# Gives the new name of a tensor, or None if it has gone. It is told whether the tensor is an input.
Follow: TypeAlias = Callable[[str, bool], str | None]

DEFAULT_SIGNATURE = "serving_default"
PREDICT = "tensorflow/serving/predict"
_OUTPUT_KEYS = {
    "tensorflow/serving/regress": {"outputs"},
    "tensorflow/serving/classify": {"classes", "scores"},
}
_SPARSE_PARTS = ("values_tensor_name", "indices_tensor_name", "dense_shape_tensor_name")


def served_names(signatures: Mapping[str, SignatureDef]) -> list[str]:
    """Lists the signatures that callers can use: the default first, then merged models' defaults."""
    names = (name for name in signatures if not name.startswith("__saved_model_"))
    return sorted(
        names, key=lambda name: (name != DEFAULT_SIGNATURE, not name.endswith(f"/{DEFAULT_SIGNATURE}"), name)
    )


def remap_signatures(signatures: Mapping[str, SignatureDef], follow: Follow) -> dict[str, SignatureDef]:
    """Copies the signatures without the tensors that are gone, and drops any that lost all its outputs."""
    kept = {}
    for name, original in signatures.items():
        signature = SignatureDef.FromString(original.SerializeToString())
        for infos, is_input in ((signature.inputs, True), (signature.outputs, False)):
            for key in list(infos):
                if not _remap(infos[key], follow, is_input):
                    del infos[key]
        for key in set(signature.defaults) - set(signature.inputs):
            del signature.defaults[key]
        if len(signature.inputs) < len(original.inputs):
            update_method_name(signature)
        if signature.outputs or not original.outputs:
            kept[name] = signature
    return kept


def merge_signatures(target: Graph, source: Model, follow: Follow, prefix: str) -> None:
    """An imported signature goes under the import's prefix, as its nodes do."""
    served = {name: source.signatures[name] for name in served_names(source.signatures)}
    for name, signature in remap_signatures(served, follow).items():
        wanted = f"{prefix.removesuffix('/')}/{name}" if prefix else name
        target.signatures[next(one for one in numbered(wanted) if one not in target.signatures)] = signature
    keys = {tensor: key for was, key in input_keys(source).items() if (tensor := follow(was, True))}
    undoable.update(target, target._model.former_input_keys, keys)


def update_method_name(signature: SignatureDef) -> None:
    """`regress` and `classify` promise one input of strings and certain outputs, unlike `predict`."""
    if keys := _OUTPUT_KEYS.get(signature.method_name):
        dtypes = {key: info.dtype for key, info in signature.inputs.items()}
        if dtypes != {"inputs": string.as_datatype_enum} or not keys.issuperset(signature.outputs):
            signature.method_name = PREDICT


def input_keys(model: Model) -> dict[str, str]:
    """Maps each tensor to the key under which callers send it."""
    return model.former_input_keys | keys_by_tensor(model.signatures, "inputs")


def keys_by_tensor(signatures: Mapping[str, SignatureDef], side: str) -> dict[str, str]:
    """Maps each tensor among the "inputs" or "outputs" to its key. The default signature's key wins."""
    sides = (getattr(signatures[name], side) for name in reversed(served_names(signatures)))
    named = ((infos[key].name, key) for infos in sides for key in sorted(infos, reverse=True))
    return {with_port(name): key for name, key in named if name}


def update_signature_shapes(graph: Graph, inferred: Callable[[str], TensorShape] | None = None) -> None:
    """Gives signatures the shapes that their tensors now have, after telling the graph what is `inferred`."""
    for signature in graph.signatures.values():
        for info in [*signature.inputs.values(), *signature.outputs.values()]:
            tensor = graph._find_tensor(info.name) if ":" in info.name else None
            if tensor is not None:
                if inferred and tensor.shape.is_compatible_with(inferred(tensor.name)):
                    tensor.set_shape(inferred(tensor.name))
                info.tensor_shape.CopyFrom(tensor.shape.as_proto())


def tensor_names(info: TensorInfo) -> list[str]:
    """Lists the names, each spelled "a:0". A sparse or composite tensor has several."""
    return [with_port(getattr(holder, field)) for holder, field in name_fields(info)]


def _remap(info: TensorInfo, follow: Follow, is_input: bool) -> bool:
    for holder, field in name_fields(info):
        old = with_port(getattr(holder, field))
        new = follow(old, is_input)
        if new is None:
            return False
        if new != old:
            setattr(holder, field, new)
    return True


def name_fields(info: TensorInfo) -> Iterator[tuple[TensorInfo, str]]:
    if info.HasField("name"):
        yield info, "name"
    elif info.HasField("coo_sparse"):
        yield from ((info.coo_sparse, part) for part in _SPARSE_PARTS)
    for component in info.composite_tensor.components:
        yield from name_fields(component)


def tensors_by_key(graph: Graph, infos: Mapping[str, TensorInfo]) -> dict[str, Tensor]:
    """The parts of a sparse or composite tensor are `key[0]`, `key[1]` and so on."""
    found = {}
    for key in sorted(infos):
        names = tensor_names(infos[key])
        for index, name in enumerate(names):
            if (tensor := graph._find_tensor(name)) is not None:
                found[f"{key}[{index}]" if len(names) > 1 else key] = tensor
    return found

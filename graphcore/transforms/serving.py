"""Makes and completes signatures."""

import copy
from collections.abc import Collection, Iterable, Mapping

from graphcore._core.edit import surveys
from graphcore._core.views.elements import Tensor
from graphcore.graph import Graph
from graphcore.lookup import find_operation
from graphcore.messages import SignatureDef, TensorInfo
from graphcore.transforms.signatures import tensor_names

DEFAULT_SIGNATURE = "serving_default"
_PREDICT = "tensorflow/serving/predict"


def served_names(graph: Graph) -> list[str]:
    """Of its signatures, less those that only name an op for the loader."""
    return [name for name in graph.signatures if not name.startswith("__saved_model_")]


def tensors_in(infos: Mapping[str, TensorInfo]) -> list[str]:
    return [name for key in sorted(infos) for name in tensor_names(infos[key])]


def nodes_in(graph: Graph, infos: Mapping[str, TensorInfo]) -> list[str]:
    return [find_operation(graph, name.removesuffix(":0")).name for name in tensors_in(infos)]


def keyed(tensors: Iterable[Tensor], taken: Collection[str] = ()) -> dict[str, Tensor]:
    """Each under a key made of its name."""
    found: dict[str, Tensor] = {}
    for tensor in dict.fromkeys(tensors):
        key = f"{tensor.op.name}_{tensor.value_index}" if tensor.value_index else tensor.op.name
        while key in found or key in taken:
            key += "_"
        found[key] = tensor
    return found


def new_signature(graph: Graph, outputs: Mapping[str, Tensor]) -> SignatureDef:
    signature = SignatureDef(method_name=_PREDICT, outputs={key: _info(outputs[key]) for key in outputs})
    return completed(signature, graph, ())


def completed(original: SignatureDef, graph: Graph, loader_feeds: Collection[str]) -> SignatureDef:
    """A copy with the graph's dtypes and shapes, and an input for each placeholder that it needs."""
    signature = copy.deepcopy(original)
    for info in (*signature.inputs.values(), *signature.outputs.values()):
        named = graph._find_tensor(info.name)
        # Old files leave shapes out, which reads as a scalar.
        if named is not None and (named.shape.rank is not None or not info.HasField("tensor_shape")):
            info.CopyFrom(_info(named))
    fed = {*tensors_in(signature.inputs), *loader_feeds}
    unfed = surveys.unfed_placeholders(graph, tensors_in(signature.outputs), fed)
    for key, tensor in keyed(map(graph.get_tensor_by_name, unfed), signature.inputs).items():
        signature.inputs[key].CopyFrom(_info(tensor))
    return signature


def _info(tensor: Tensor) -> TensorInfo:
    dtype = tensor.dtype.base_dtype.as_datatype_enum
    return TensorInfo(name=tensor.name, dtype=dtype, tensor_shape=tensor.shape.as_proto())

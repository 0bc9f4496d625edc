"""Makes and completes signatures."""

from collections.abc import Collection, Mapping

from graphcore._core.edit import surveys
from graphcore._core.views.elements import Tensor
from graphcore.graph import Graph
from graphcore.messages import SignatureDef, TensorInfo
from graphcore.transforms.signatures import tensor_names

DEFAULT_SIGNATURE = "serving_default"
_PREDICT = "tensorflow/serving/predict"


def served_names(graph: Graph) -> list[str]:
    """Of its signatures, less those that only name an op for the loader."""
    return [name for name in graph.signatures if not name.startswith("__saved_model_")]


def tensors_in(infos: Mapping[str, TensorInfo]) -> list[str]:
    return [name for key in sorted(infos) for name in tensor_names(infos[key])]


def key_for(tensor: Tensor) -> str:
    return f"{tensor.op.name}_{tensor.value_index}" if tensor.value_index else tensor.op.name


def new_signature(graph: Graph, outputs: Mapping[str, Tensor]) -> SignatureDef:
    signature = SignatureDef(method_name=_PREDICT, outputs={key: _info(outputs[key]) for key in outputs})
    return completed(signature, graph, ())


def completed(original: SignatureDef, graph: Graph, loader_feeds: Collection[str]) -> SignatureDef:
    """A copy with an input for every placeholder that its outputs need."""
    signature = SignatureDef.FromString(original.SerializeToString())
    fed = {*tensors_in(signature.inputs), *loader_feeds}
    for name in surveys.unfed_placeholders(graph, tensors_in(signature.outputs), fed):
        tensor = graph.get_tensor_by_name(name)
        key = key_for(tensor)
        while key in signature.inputs:
            key += "_"
        signature.inputs[key].CopyFrom(_info(tensor))
    return signature


def _info(tensor: Tensor) -> TensorInfo:
    dtype = tensor.dtype.base_dtype.as_datatype_enum
    return TensorInfo(name=tensor.name, dtype=dtype, tensor_shape=tensor.shape.as_proto())

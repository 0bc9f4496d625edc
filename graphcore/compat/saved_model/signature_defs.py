"""Making SignatureDefs and TensorInfos from tensors."""

from collections.abc import Mapping
from typing import Any

from graphcore import dtypes
from graphcore._core.views.elements import Tensor
from graphcore.compat.saved_model import constants
from graphcore.graph import Graph, get_default_graph
from graphcore.messages import SignatureDef, TensorInfo


def build_tensor_info(tensor: Any) -> TensorInfo:
    return TensorInfo(
        name=tensor.name, dtype=tensor.dtype.as_datatype_enum, tensor_shape=tensor.shape.as_proto()
    )


def get_tensor_from_tensor_info(
    tensor_info: TensorInfo, graph: Graph | None = None, import_scope: str | None = None
) -> Tensor:
    if not tensor_info.name:
        raise ValueError(
            "The TensorInfo names no single tensor. graphcore has no sparse or composite tensors."
        )
    name = f"{import_scope}/{tensor_info.name}" if import_scope else tensor_info.name
    return (graph or get_default_graph()).get_tensor_by_name(name)


def build_signature_def(
    inputs: Mapping[str, TensorInfo] | None = None,
    outputs: Mapping[str, TensorInfo] | None = None,
    method_name: str | None = None,
) -> SignatureDef:
    signature = SignatureDef(method_name=method_name)
    for side, infos in ((signature.inputs, inputs), (signature.outputs, outputs)):
        for key, info in (infos or {}).items():
            side[key].ParseFromString(info.SerializeToString())
    return signature


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> SignatureDef:
    return _of_tensors(inputs, outputs, constants.PREDICT_METHOD_NAME)


def regression_signature_def(examples: Tensor, predictions: Tensor) -> SignatureDef:
    return _of_examples(examples, {constants.REGRESS_OUTPUTS: predictions}, constants.REGRESS_METHOD_NAME)


def classification_signature_def(
    examples: Tensor, classes: Tensor | None, scores: Tensor | None
) -> SignatureDef:
    outputs = {constants.CLASSIFY_OUTPUT_CLASSES: classes, constants.CLASSIFY_OUTPUT_SCORES: scores}
    return _of_examples(examples, outputs, constants.CLASSIFY_METHOD_NAME)


def is_valid_signature(signature_def: SignatureDef | None) -> bool:
    """Tells whether TensorFlow Serving can serve the signature by its method."""
    if signature_def is None or not signature_def.inputs or not signature_def.outputs:
        return False
    if signature_def.method_name == constants.PREDICT_METHOD_NAME:
        return True
    wanted = _OUTPUT_DTYPES.get(signature_def.method_name, {})
    inputs = {key: info.dtype for key, info in signature_def.inputs.items()}
    outputs = signature_def.outputs.items()
    return inputs == {"inputs": dtypes.string} and all(wanted.get(key) == info.dtype for key, info in outputs)


_OUTPUT_DTYPES = {
    constants.REGRESS_METHOD_NAME: {"outputs": dtypes.float32},
    constants.CLASSIFY_METHOD_NAME: {"classes": dtypes.string, "scores": dtypes.float32},
}


def _of_tensors(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method_name: str) -> SignatureDef:
    if not inputs or not outputs:
        raise ValueError("A signature needs at least one input and one output.")
    infos = ({key: build_tensor_info(tensor) for key, tensor in side.items()} for side in (inputs, outputs))
    return build_signature_def(next(infos), next(infos), method_name)


def _of_examples(examples: Tensor, outputs: Mapping[str, Tensor | None], method_name: str) -> SignatureDef:
    if examples is None:
        raise ValueError(f"{method_name} needs a tensor of examples.")
    given = {key: tensor for key, tensor in outputs.items() if tensor is not None}
    signature = _of_tensors({"inputs": examples}, given, method_name)
    if not is_valid_signature(signature):
        wanted = " or ".join(f"{dtype.name} {key}" for key, dtype in _OUTPUT_DTYPES[method_name].items())
        raise ValueError(f"{method_name} takes strings as its examples, and gives {wanted}.")
    return signature

"""What the name of a file to write promises about its format."""

import os

_TEXT = (".pbtxt", ".txt", ".txtpb", ".textpb", ".textproto", ".prototxt")
_OTHER_FORMATS = {
    "an ONNX model": ".onnx .ort",
    "a TensorFlow Lite (TFLite) model": ".tflite .lite",
    "an HDF5 file, such as a Keras model": ".h5 .hdf5",
    "a Keras model": ".keras",
    "JSON, such as a TensorFlow.js model": ".json",
    "a PyTorch model": ".pt .pth",
    "a Core ML model": ".mlmodel .mlpackage",
    "a TensorRT model": ".engine .plan .trt .uff",
    "XML, such as an OpenVINO model": ".xml",
    "a Caffe model": ".caffemodel",
    "a file of weights": ".safetensors .gguf .npy .npz",
    "a checkpoint": ".ckpt .index",
    "a Python pickle": ".pkl .pickle",
    "an archive": ".zip .tar .tgz .7z",
    "a compression other than gzip": ".bz2 .xz .zst",
    "a picture": ".png .svg .pdf .jpg .dot",
}


def names_text(path: str) -> bool:
    return path.lower().removesuffix(".gz").endswith(_TEXT)


def other_format_named(path: str) -> str | None:
    """Returns the format that the ending stands for, unless that is one of TensorFlow's graph files."""
    ending = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    return next((name for name, endings in _OTHER_FORMATS.items() if ending in endings.split()), None)


def require_graph_ending(path: str, kind: str) -> None:
    if other := other_format_named(path):
        raise ValueError(
            f"{path} is named like {other}, but graphcore would write a TensorFlow {kind}. "
            "It converts to no other format. End the name with .pb, or .pbtxt for text."
        )

"""Write the descriptors of TensorFlow's messages to graphcore/_data/messages.pb.

Usage: python tools/generate_messages.py   (needs TensorFlow)
"""

from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

TARGET = Path(__file__).resolve().parents[1] / "graphcore/_data/messages.pb"
ROOT_MODULES = [
    "tensorflow.core.protobuf.saved_model_pb2",
    "tensorflow.core.protobuf.tensor_bundle_pb2",
    "tensorflow.core.protobuf.config_pb2",
    "tensorflow.python.training.checkpoint_state_pb2",
    # A meta graph's collections hold these as bytes.
    "tensorflow.core.framework.variable_pb2",
    "tensorflow.core.protobuf.control_flow_pb2",
    "tensorflow.core.protobuf.queue_runner_pb2",
]


def collect(file: FileDescriptor, files: dict[str, FileDescriptorProto]) -> None:
    """Add `file` after all that it imports, which is the order that a pool needs."""
    if file.name not in files:
        for dependency in file.dependencies:
            collect(dependency, files)
        files[file.name] = FileDescriptorProto.FromString(file.serialized_pb)


def main() -> None:
    files: dict[str, FileDescriptorProto] = {}
    for module in ROOT_MODULES:
        collect(import_module(module).DESCRIPTOR, files)
    TARGET.write_bytes(FileDescriptorSet(file=files.values()).SerializeToString(deterministic=True))
    print(f"{len(files)} files, {TARGET.stat().st_size} bytes")


if __name__ == "__main__":
    main()

"""TensorFlow's protobuf messages, in a private pool so that TensorFlow can share the process."""

import copyreg
import os
from collections.abc import Callable, Iterable

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message import Message

POOL = descriptor_pool.DescriptorPool()
_CLASSES: dict[str, type[Message]] = {}


def is_message(value: object, name: str) -> bool:
    """Whether `value` is a message such as "GraphDef", of our class or of TensorFlow's."""
    return isinstance(value, Message) and value.DESCRIPTOR.full_name == f"tensorflow.{name}"


def _unpickle(full_name: str, serialized: bytes) -> Message:
    return _CLASSES[full_name].FromString(serialized)


def _pickle(message: Message) -> tuple[Callable[[str, bytes], Message], tuple[str, bytes]]:
    return _unpickle, (message.DESCRIPTOR.full_name, message.SerializeToString())


def _define_classes(descriptors: Iterable[Descriptor], outer: type[Message] | None = None) -> None:
    for descriptor in descriptors:
        message_class = _CLASSES[descriptor.full_name] = message_factory.GetMessageClass(descriptor)
        message_class.__module__ = __name__
        # protobuf's own pickling would look the class up in the default pool.
        copyreg.pickle(message_class, _pickle)
        if outer is not None:
            message_class.__qualname__ = f"{outer.__qualname__}.{descriptor.name}"
            setattr(outer, descriptor.name, message_class)
        _define_classes(descriptor.nested_types, message_class)


def _load_descriptors() -> None:
    with open(os.path.join(os.path.dirname(__file__), "_data", "messages.pb"), "rb") as stream:
        files = descriptor_pb2.FileDescriptorSet.FromString(stream.read()).file
    for file in files:
        _define_classes(POOL.AddSerializedFile(file.SerializeToString()).message_types_by_name.values())


_load_descriptors()

DataType = EnumTypeWrapper(POOL.FindEnumTypeByName("tensorflow.DataType"))

AssetFileDef = _CLASSES["tensorflow.AssetFileDef"]
AttrValue = _CLASSES["tensorflow.AttrValue"]
BundleEntryProto = _CLASSES["tensorflow.BundleEntryProto"]
BundleHeaderProto = _CLASSES["tensorflow.BundleHeaderProto"]
CheckpointState = _CLASSES["tensorflow.CheckpointState"]
CollectionDef = _CLASSES["tensorflow.CollectionDef"]
CondContextDef = _CLASSES["tensorflow.CondContextDef"]
ConfigProto = _CLASSES["tensorflow.ConfigProto"]
FullTypeDef = _CLASSES["tensorflow.FullTypeDef"]
FunctionDef = _CLASSES["tensorflow.FunctionDef"]
FunctionDefLibrary = _CLASSES["tensorflow.FunctionDefLibrary"]
GPUOptions = _CLASSES["tensorflow.GPUOptions"]
GradientDef = _CLASSES["tensorflow.GradientDef"]
GraphDebugInfo = _CLASSES["tensorflow.GraphDebugInfo"]
GraphDef = _CLASSES["tensorflow.GraphDef"]
GraphOptions = _CLASSES["tensorflow.GraphOptions"]
MetaGraphDef = _CLASSES["tensorflow.MetaGraphDef"]
NameAttrList = _CLASSES["tensorflow.NameAttrList"]
NodeDef = _CLASSES["tensorflow.NodeDef"]
OpDef = _CLASSES["tensorflow.OpDef"]
OpList = _CLASSES["tensorflow.OpList"]
OptimizerOptions = _CLASSES["tensorflow.OptimizerOptions"]
QueueRunnerDef = _CLASSES["tensorflow.QueueRunnerDef"]
ResourceHandleProto = _CLASSES["tensorflow.ResourceHandleProto"]
RewriterConfig = _CLASSES["tensorflow.RewriterConfig"]
RunMetadata = _CLASSES["tensorflow.RunMetadata"]
RunOptions = _CLASSES["tensorflow.RunOptions"]
SavedModel = _CLASSES["tensorflow.SavedModel"]
SavedObjectGraph = _CLASSES["tensorflow.SavedObjectGraph"]
SaverDef = _CLASSES["tensorflow.SaverDef"]
SignatureDef = _CLASSES["tensorflow.SignatureDef"]
StructuredValue = _CLASSES["tensorflow.StructuredValue"]
TensorInfo = _CLASSES["tensorflow.TensorInfo"]
TensorProto = _CLASSES["tensorflow.TensorProto"]
TensorShapeProto = _CLASSES["tensorflow.TensorShapeProto"]
TensorSliceProto = _CLASSES["tensorflow.TensorSliceProto"]
TrackableObjectGraph = _CLASSES["tensorflow.TrackableObjectGraph"]
VariableDef = _CLASSES["tensorflow.VariableDef"]
VersionDef = _CLASSES["tensorflow.VersionDef"]
WhileContextDef = _CLASSES["tensorflow.WhileContextDef"]

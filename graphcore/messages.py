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
        if outer is None:
            globals()[descriptor.name] = message_class  # `messages.pyi` lists those that are public.
        else:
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

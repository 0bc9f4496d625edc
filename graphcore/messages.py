"""TensorFlow's protobuf messages, in a private pool so that TensorFlow can share the process."""

import copyreg
import os
import sys
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper
from google.protobuf.message import Message

from graphcore._core.wire.parsing import parse_in_room

POOL = descriptor_pool.DescriptorPool()
_CLASSES: dict[str, type[Message]] = {}
_FILES: dict[str, FileDescriptor] = {}
_WHOLE_GRAPHS = ("tensorflow.GraphDef", "tensorflow.MetaGraphDef", "tensorflow.SavedModel")


def is_message(value: object, name: str) -> bool:
    """Whether `value` is a message such as "GraphDef", of our class or of TensorFlow's."""
    return isinstance(value, Message) and value.DESCRIPTOR.full_name == f"tensorflow.{name}"


def proto_file(name: str) -> FileDescriptor | None:
    """Finds a file such as "tensorflow/core/framework/graph.proto", and defines its classes if need be."""
    if name not in _FILES and name in _other_files():
        for dependency in _other_files()[name].dependency:
            proto_file(dependency)
        _add_file(_other_files()[name])
    return _FILES.get(name)


def proto_file_names() -> list[str]:
    return sorted({*_FILES, *_other_files()})


def move_to_default_pool() -> None:
    """Defines the classes again in protobuf's default pool, where other packages' messages look for them.

    The modules of graphcore that have imported a class are given the new one.
    """
    global POOL
    if POOL is descriptor_pool.Default():
        return
    POOL, old_classes, old_files = descriptor_pool.Default(), dict(_CLASSES), list(_FILES)
    _FILES.clear()
    _load_descriptors()
    for name in old_files:
        proto_file(name)
    successors = {id(old): _CLASSES[name] for name, old in old_classes.items()}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "graphcore":
            namespace = vars(module)
            namespace |= {key: successors[id(old)] for key, old in namespace.items() if id(old) in successors}


def _unpickle(full_name: str, serialized: bytes) -> Message:
    for name in () if full_name in _CLASSES else _other_files():
        proto_file(name)
    return _CLASSES[full_name].FromString(serialized)


def _pickle(message: Message) -> tuple[Callable[[str, bytes], Message], tuple[str, bytes]]:
    return _unpickle, (message.DESCRIPTOR.full_name, message.SerializeToString())


def _speed_up_parsing(message_class: Any) -> None:
    """Has the class make room in the heap before it parses a large message."""
    parse, merge = message_class.ParseFromString, message_class.MergeFromString
    message_class.FromString = staticmethod(partial(parse_in_room, message_class.FromString))
    message_class.ParseFromString = lambda self, serialized: parse_in_room(parse, serialized, self)
    message_class.MergeFromString = lambda self, serialized: parse_in_room(merge, serialized, self)


def _define_classes(descriptors: Iterable[Descriptor], outer: type[Message] | None = None) -> None:
    for descriptor in descriptors:
        message_class = _CLASSES[descriptor.full_name] = message_factory.GetMessageClass(descriptor)
        if POOL is descriptor_pool.Default() and descriptor.file.package == "google.protobuf":
            continue  # This class is protobuf's own.
        message_class.__module__ = __name__
        # protobuf's own pickling would look the class up in the default pool.
        copyreg.pickle(message_class, _pickle)
        if descriptor.full_name in _WHOLE_GRAPHS:
            _speed_up_parsing(message_class)
        if outer is not None:
            message_class.__qualname__ = f"{outer.__qualname__}.{descriptor.name}"
            setattr(outer, descriptor.name, message_class)
        _define_classes(descriptor.nested_types, message_class)


def _add_file(file: descriptor_pb2.FileDescriptorProto) -> FileDescriptor:
    if POOL is descriptor_pool.Default() and file.package == "google.protobuf":
        __import__(file.name.replace(".proto", "_pb2").replace("/", "."))
        added: FileDescriptor = POOL.FindFileByName(file.name)
    else:
        added = POOL.AddSerializedFile(file.SerializeToString())
    _define_classes(added.message_types_by_name.values())
    return _FILES.setdefault(file.name, added)


def _read_files(name: str) -> Iterable[descriptor_pb2.FileDescriptorProto]:
    with open(os.path.join(os.path.dirname(__file__), "_data", name), "rb") as stream:
        return descriptor_pb2.FileDescriptorSet.FromString(stream.read()).file


@cache
def _other_files() -> dict[str, descriptor_pb2.FileDescriptorProto]:
    return {file.name: file for file in _read_files("other_messages.pb")}


def _load_descriptors() -> None:
    """Makes each message that graphcore uses a global. `messages.pyi` lists those that are public."""
    for file in _read_files("messages.pb"):
        for name, descriptor in _add_file(file).message_types_by_name.items():
            globals()[name] = _CLASSES[descriptor.full_name]
    globals()["DataType"] = EnumTypeWrapper(POOL.FindEnumTypeByName("tensorflow.DataType"))


_load_descriptors()

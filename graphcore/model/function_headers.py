"""Edits the header of a function: its FunctionDef, less its nodes and returns."""

from collections.abc import Sequence

from graphcore._core.passes.resources import Resource
from graphcore.messages import DataType, FunctionDef
from graphcore.model.function_names import GRADIENT_HALVES

_INPUT_SHAPES = "_input_shapes"
# These promise that another function, or a fused kernel, does the same.
_EQUIVALENTS = ("api_implements", "api_preferred_device", "_implements")


def frozen_header(
    header: bytes,
    name: str,
    arguments: dict[int, Resource],
    results: dict[int, Resource],
    lost: list[str],
    added: Sequence[tuple[str, Resource]] = (),
) -> bytes:
    """`arguments` and `results` have the variables by position, and `lost` the control outputs that went.

    `added` names the further results, each of which is the new value of a variable.
    """
    function = FunctionDef.FromString(header)
    signature = function.signature
    signature.name = name
    for args, variables in ((signature.input_arg, arguments), (signature.output_arg, results)):
        for index, variable in variables.items():
            args[index].type = variable.dtype
            args[index].ClearField("handle_data")
            args[index].ClearField("experimental_full_type")
    shapes = function.attr[_INPUT_SHAPES].list.shape if _INPUT_SHAPES in function.attr else []
    for index, variable in arguments.items():
        function.arg_attr.pop(index, None)
        function.resource_arg_unique_id.pop(index, None)
        if index < len(shapes):
            shapes[index].ParseFromString(variable.shape)
    for result, variable in added:
        signature.output_arg.add(name=result, type=variable.dtype)
    for key in (*_EQUIVALENTS, *GRADIENT_HALVES) if added else ():
        function.attr.pop(key, None)
    gone = set(lost)
    signature.control_output[:] = [output for output in signature.control_output if output not in gone]
    return bytes(function.SerializeToString(deterministic=True))


def header_with_arguments(header: bytes, name: str, kept: list[int]) -> bytes:
    """Gives the header of a variant that takes only the arguments at these positions."""
    old, function = FunctionDef.FromString(header), FunctionDef.FromString(header)
    function.signature.name = name
    for key in (*_EQUIVALENTS, *GRADIENT_HALVES, _INPUT_SHAPES):
        function.attr.pop(key, None)
    del function.signature.input_arg[:]
    function.ClearField("arg_attr")
    function.ClearField("resource_arg_unique_id")
    shapes = old.attr[_INPUT_SHAPES].list.shape
    for position, index in enumerate(kept):
        function.signature.input_arg.append(old.signature.input_arg[index])
        if index in old.arg_attr:
            function.arg_attr[position].CopyFrom(old.arg_attr[index])
        if index in old.resource_arg_unique_id:
            function.resource_arg_unique_id[position] = old.resource_arg_unique_id[index]
        if index < len(shapes):
            function.attr[_INPUT_SHAPES].list.shape.append(shapes[index])
    return bytes(function.SerializeToString(deterministic=True))


def header_without_shapes(header: bytes) -> bytes:
    """Drops the shapes that the function was traced for. Those of its variables still hold."""
    function = FunctionDef.FromString(header)
    function.attr.pop(_INPUT_SHAPES, None)
    for attrs in function.arg_attr.values():
        attrs.attr.pop("_output_shapes", None)
    for arg in [*function.signature.input_arg, *function.signature.output_arg]:
        if arg.type != DataType.Value("DT_RESOURCE"):
            arg.ClearField("handle_data")
    return bytes(function.SerializeToString(deterministic=True))

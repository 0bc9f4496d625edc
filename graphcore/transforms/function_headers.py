"""The header of a function whose variables have become values."""

from graphcore._core.edit.resources import Resource
from graphcore.messages import FunctionDef

_INPUT_SHAPES = "_input_shapes"


def frozen_header(
    header: bytes, name: str, arguments: dict[int, Resource], results: dict[int, Resource], lost: list[str]
) -> bytes:
    """`arguments` and `results` have the variables by position, and `lost` the control outputs that went."""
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
    gone = set(lost)
    signature.control_output[:] = [output for output in signature.control_output if output not in gone]
    return bytes(function.SerializeToString(deterministic=True))

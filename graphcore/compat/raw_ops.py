"""A function for every registered op, such as `raw_ops.MatMul(a=x, b=w)`. Each is made on first use."""

from graphcore._core.building.op_functions import OpFunction, op_function
from graphcore._core.ops.registry import op_names


def __getattr__(name: str) -> OpFunction:
    try:
        return op_function(name)
    except KeyError:
        raise AttributeError(f"No op named {name!r} is registered. register_op adds one's own.") from None


def __dir__() -> list[str]:
    return [name for name in op_names() if not name.startswith("_")]

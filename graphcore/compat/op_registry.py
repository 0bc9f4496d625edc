"""TensorFlow's `op_def_registry`."""

from functools import cache

from graphcore._core.ops.registry import op_definition, op_names
from graphcore.messages import OpDef

_parsed = cache(OpDef.FromString)


def get(name: str) -> OpDef | None:
    """All callers share one message for an op, as in TensorFlow."""
    definition = op_definition(name)
    return None if definition is None else _parsed(definition)


def get_registered_ops() -> dict[str, OpDef]:
    return {name: get(name) for name in op_names()}


class ApiDefMap:
    def get_op_def(self, op_name: str) -> OpDef:
        if (definition := get(op_name)) is None:
            raise ValueError(f"No op named {op_name!r} is registered.")
        return definition

    def op_names(self) -> list[str]:
        return op_names()

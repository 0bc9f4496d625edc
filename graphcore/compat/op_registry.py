"""TensorFlow's `op_def_registry`."""

from graphcore._core.ops.registry import op_definition, op_names
from graphcore.messages import OpDef

_parsed: dict[str, OpDef] = {}


def get(name: str) -> OpDef | None:
    """All callers share one message for an op, as in TensorFlow."""
    if name not in _parsed and (definition := op_definition(name)) is not None:
        _parsed.setdefault(name, OpDef.FromString(definition))
    return _parsed.get(name)


def get_registered_ops() -> dict[str, OpDef]:
    return {name: get(name) for name in op_names()}


class ApiDefMap:
    def get_op_def(self, op_name: str) -> OpDef:
        if (definition := get(op_name)) is None:
            raise ValueError(f"No op named {op_name!r} is registered.")
        return definition

    def op_names(self) -> list[str]:
        return op_names()

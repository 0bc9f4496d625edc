"""Edits that leave their argument alone and return a new Graph.

A name that survives means what it meant, and signatures follow their tensors.
"""

from graphcore.transforms.devices import clear_devices
from graphcore.transforms.inlining import inline_functions

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from graphcore.transforms.freezing import freeze
else:

    def __getattr__(name: str) -> object:
        """Freezing needs numpy and protobuf, which are slow to import."""
        if name != "freeze":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from graphcore.transforms.freezing import freeze

        return freeze


__all__ = ["clear_devices", "freeze", "inline_functions"]

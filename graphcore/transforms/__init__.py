"""Edits that leave their argument alone and return a new Graph.

A name that survives means what it meant, and signatures follow their tensors.
"""

from importlib import import_module

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from graphcore.transforms.cutting import cut
    from graphcore.transforms.devices import clear_devices
    from graphcore.transforms.fixing import fix_inputs
    from graphcore.transforms.freezing import freeze
    from graphcore.transforms.hardcoded_sizes import PinnedSizeError
    from graphcore.transforms.inlining import inline_functions
    from graphcore.transforms.resizing import resize_inputs
else:

    def __getattr__(name: str) -> object:
        """Some edits need numpy and protobuf, which are slow to import."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


_HOMES = {
    "PinnedSizeError": "hardcoded_sizes",
    "clear_devices": "devices",
    "cut": "cutting",
    "fix_inputs": "fixing",
    "freeze": "freezing",
    "inline_functions": "inlining",
    "resize_inputs": "resizing",
}
__all__ = [
    "PinnedSizeError",
    "clear_devices",
    "cut",
    "fix_inputs",
    "freeze",
    "inline_functions",
    "resize_inputs",
]

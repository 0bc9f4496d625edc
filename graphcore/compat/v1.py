"""The names of `graphcore` itself, for scripts that say `import tensorflow.compat.v1 as tf`."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

import graphcore
from graphcore.absent_names import not_offered

__all__ = graphcore.__all__
__path__: list[str] = []  # so that Python looks for submodules
__version__ = graphcore.__version__


def __getattr__(name: str) -> object:
    if name not in __all__:
        return not_offered(__name__)(name)
    globals()[name] = getattr(graphcore, name)
    return globals()[name]


def __dir__() -> list[str]:
    return dir(graphcore)


class _Submodules:
    """Imports `graphcore.compat.v1.io.gfile` as the very module `graphcore.io.gfile`, and so on."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        inner = name.removeprefix(f"{__name__}.")
        if inner == name or inner.partition(".")[0] not in graphcore._SUBMODULES:
            return None
        return ModuleSpec(name, self, loader_state=import_module(f"graphcore.{inner}"))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = module.__spec__.loader_state


# Ahead of the usual finder, which would run a nested module a second time under its longer name.
sys.meta_path.insert(0, _Submodules())

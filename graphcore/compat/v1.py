"""The names of `graphcore` itself, for scripts that say `import tensorflow.compat.v1 as tf`."""

import graphcore
from graphcore.compat.paths import module_getattr

__all__ = graphcore.__all__
__path__: list[str] = []  # so that Python looks for submodules
__version__ = graphcore.__version__


def __getattr__(name: str) -> object:
    if name not in __all__:
        return module_getattr(__name__)(name)
    globals()[name] = getattr(graphcore, name)
    return globals()[name]


def __dir__() -> list[str]:
    return dir(graphcore)

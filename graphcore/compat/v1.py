"""The names of `graphcore` itself, for scripts that say `import tensorflow.compat.v1 as tf`."""

import graphcore
from graphcore.public_names import lazy_names

__path__: list[str] = []  # so that Python looks for submodules
__version__ = graphcore.__version__


__getattr__, __dir__ = lazy_names(__name__)

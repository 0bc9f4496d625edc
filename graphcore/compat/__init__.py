"""`tf.compat`. The modules of this package hold what exists only to match TensorFlow's Python names."""

from graphcore.public_names import lazy_names

__getattr__, __dir__ = lazy_names(__name__)

"""Edits that leave their argument alone and return a new Graph.

A name that survives means what it meant, and signatures follow their tensors.
"""

from graphcore.public_names import lazy_names

__getattr__, __dir__ = lazy_names(__name__)  # Some edits need numpy and protobuf, which are slow to import.

"""Edits that leave their argument alone and return a new Graph.

A name that survives means what it meant, and signatures follow their tensors.
"""

from graphcore.transforms.devices import clear_devices

__all__ = ["clear_devices"]

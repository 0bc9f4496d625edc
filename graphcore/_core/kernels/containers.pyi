"""Kernels of the ops that measure a variable, a tensor list or a tensor array."""

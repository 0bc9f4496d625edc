"""Lazy evaluation of small tensors."""

"""Bounds on the elements of tensors."""

"""Moves the readers of tensors and control edges."""

"""Puts a placeholder or a constant in the place of a tensor."""

"""Ragged tensors. Each is its values, and a partition into rows for every ragged axis."""

"""Sparse tensors and sets. A sparse tensor is three inputs: indices, values and shape."""

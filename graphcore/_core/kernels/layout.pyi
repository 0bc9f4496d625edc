"""Kernels that reshape, slice, join and repeat."""

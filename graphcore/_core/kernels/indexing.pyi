"""Kernels that gather, scatter and search."""

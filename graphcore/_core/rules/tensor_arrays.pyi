"""Tensor arrays. values/containers.pxd has the layout of their handle data."""

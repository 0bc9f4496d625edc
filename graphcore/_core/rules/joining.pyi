"""Ops that join tensors along an axis, or split one."""

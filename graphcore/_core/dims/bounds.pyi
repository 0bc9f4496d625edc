"""Bounds of expressions."""

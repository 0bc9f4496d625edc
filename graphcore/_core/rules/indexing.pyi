"""Ops that pick, replace or reorder elements by position."""

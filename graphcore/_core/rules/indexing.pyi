"""Ops that pick, replace, reorder or look up elements by position."""

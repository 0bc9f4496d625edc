"""Ops that measure a tensor, or give its elements another shape."""

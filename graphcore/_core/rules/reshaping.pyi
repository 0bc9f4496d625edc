"""Ops that measure a tensor, give its elements another shape, or repeat them."""

"""Ops that quantise a tensor to a range, restore it, or imitate doing both."""

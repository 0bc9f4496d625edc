"""Layers on quantised tensors, which come with their ranges or with scales and zero points."""

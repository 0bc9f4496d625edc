"""Layers on quantised tensors, which come with their ranges."""

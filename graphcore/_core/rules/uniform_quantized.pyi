"""Ops on tensors that are quantised with scales and zero points."""

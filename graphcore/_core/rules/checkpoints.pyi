"""Ops that save and restore checkpoints."""

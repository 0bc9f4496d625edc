"""Embedding tables that a TPU holds: their configuration, their parameters, and look-ups in them."""

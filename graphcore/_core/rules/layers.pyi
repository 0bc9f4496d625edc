"""Biases, normalisation, activations and losses."""

"""Biases, normalisation, activations, losses and the largest elements."""

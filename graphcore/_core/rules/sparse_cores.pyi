"""Embedding look-ups and updates on a TPU's sparse cores, and the buffers of ids that feed them."""

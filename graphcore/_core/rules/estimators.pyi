"""Boosted trees, and the dual coordinate ascent optimiser of linear models."""

"""Optimisers, which update a variable and its slots from a gradient."""

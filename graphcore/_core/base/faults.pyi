"""Raising exceptions from code that runs without the GIL."""

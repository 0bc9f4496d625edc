"""Evenly spaced numbers."""

"""Expressions as plain Python values."""

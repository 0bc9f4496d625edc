"""Measures calls before they are inlined."""

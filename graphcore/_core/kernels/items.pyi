"""Arithmetic on single items."""

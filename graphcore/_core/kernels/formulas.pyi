"""Arithmetic on expressions, and on floats that are made from them."""

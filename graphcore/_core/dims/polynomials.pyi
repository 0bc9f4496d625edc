"""Exact arithmetic on polynomials."""

"""Formulas as Python source."""

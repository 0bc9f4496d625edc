"""Settles Switch, Merge, Select, and products with 1."""

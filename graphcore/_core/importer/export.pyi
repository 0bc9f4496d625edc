"""Serialises a graph."""

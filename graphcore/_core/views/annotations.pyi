"""Attrs on which no dtype or shape depends."""

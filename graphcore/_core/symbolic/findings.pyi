"""Refusals and requirements."""

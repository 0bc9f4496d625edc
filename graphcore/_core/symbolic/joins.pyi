"""Joining facts."""

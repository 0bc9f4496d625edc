"""Handle data."""

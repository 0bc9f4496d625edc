"""Strings, and the parsing of records."""

"""Interprets a pattern straight from its text, so that starting up parses nothing."""

"""Decodes an OpDef."""

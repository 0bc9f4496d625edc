"""Turns a FunctionDef into rows."""

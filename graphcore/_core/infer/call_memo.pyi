"""The memo of function calls."""

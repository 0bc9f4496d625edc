"""Control flow, calls of functions, and debugging."""

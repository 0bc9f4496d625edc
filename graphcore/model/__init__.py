"""What makes a graph a model: its signatures, variables, init op, tags and assets."""

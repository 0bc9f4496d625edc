"""Shape inference over nodes and function calls."""

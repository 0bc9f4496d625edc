"""Symbolic inference over a graph: its loops, its branches and the inputs that it is given."""

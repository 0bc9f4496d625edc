"""The order in which nodes are imported."""

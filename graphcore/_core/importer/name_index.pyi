"""Which names a graph has taken."""

"""The names of imported nodes, and the attrs that hold names."""

"""The operators of the XLA compiler that a graph can name directly."""

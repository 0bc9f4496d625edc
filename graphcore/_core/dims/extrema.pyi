"""Minima, maxima and broadcasts: each is a sorted set of operands, none of which another makes needless."""

"""Einsum: sums of products, by an equation that labels the axes."""

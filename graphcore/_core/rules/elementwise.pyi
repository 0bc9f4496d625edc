"""Element-wise maths, comparisons and selection."""

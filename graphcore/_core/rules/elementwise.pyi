"""Shape rules: element-wise maths, comparisons and selection."""

"""Shape rules: matrix products and Einsum."""

"""Shape rules: CSR matrices."""

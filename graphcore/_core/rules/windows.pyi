"""Window arithmetic and data formats."""

"""Variables, as references or as resources."""

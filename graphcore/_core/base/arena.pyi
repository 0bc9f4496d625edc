"""A bump allocator."""

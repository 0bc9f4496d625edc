"""Which nodes read a tensor."""

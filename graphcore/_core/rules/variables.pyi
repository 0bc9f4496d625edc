"""Variables, and the optimisers that update them."""

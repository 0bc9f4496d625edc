"""Variables, the optimisers that update them, and checkpoints."""

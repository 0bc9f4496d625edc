"""Side effects and their order."""

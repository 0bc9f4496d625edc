"""The context of a shape rule."""

"""Between pooled shapes and TensorShapes."""

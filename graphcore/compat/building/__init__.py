"""Adding nodes to a graph, with the names and attrs that TensorFlow would give them."""

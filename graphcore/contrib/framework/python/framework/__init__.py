"""Part of the path at which TensorFlow 1 kept `graph_util`."""

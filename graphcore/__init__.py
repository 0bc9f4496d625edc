"""TensorFlow graphs without TensorFlow."""

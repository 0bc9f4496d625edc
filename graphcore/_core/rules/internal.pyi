"""Ops that TensorFlow keeps for itself: for its runtime, its reduced instruction set and its tests."""

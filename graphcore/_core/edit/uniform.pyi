"""Reads a TensorProto whose elements are all one value. Of any other it reads only the first few bytes."""

"""Ops that fill a shape with a value, or with copies of a tensor."""

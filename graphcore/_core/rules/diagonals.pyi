"""Ops that make, read or replace the diagonals of matrices."""

"""Ops that find the largest, the distinct or the matching elements."""

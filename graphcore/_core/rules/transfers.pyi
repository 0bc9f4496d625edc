"""Ops whose results come from outside the graph: another device, the host, or a compiled program."""

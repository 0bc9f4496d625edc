"""Fuzzers for everything that reads a model. `python -m fuzz --help` says how to run them."""

"""The name map: byte strings to dense ids."""

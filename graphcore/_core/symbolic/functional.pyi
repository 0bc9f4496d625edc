"""Control flow whose parts are functions."""

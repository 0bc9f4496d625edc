"""Sequences, random numbers and samplers."""

"""Ops that combine, share out or replicate a tensor among several devices."""

"""Reductions along axes and over segments, scans, and counts."""

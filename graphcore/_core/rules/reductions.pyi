"""Shape rules: reductions along axes and over segments, scans, and counts."""

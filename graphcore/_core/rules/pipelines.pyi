"""Data sets, readers, files and summaries."""

"""Ops that parse records: raw bytes, CSV lines, protocol buffers and examples."""

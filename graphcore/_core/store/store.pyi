"""The row store."""

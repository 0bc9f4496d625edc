"""Decoding, resizing and adjusting images, and boxes on them."""

"""The input map, and what each input refers to."""

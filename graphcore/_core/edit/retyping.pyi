"""Small changes to one node of a draft."""

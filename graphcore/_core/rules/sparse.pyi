"""Shape rules: sparse tensors, sets and ragged tensors."""

"""DTensor's layouts."""

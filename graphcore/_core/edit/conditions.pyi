"""In which branches and loops each node runs."""

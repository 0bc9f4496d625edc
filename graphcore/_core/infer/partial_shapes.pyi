"""What plain precision can tell of a shape vector that is only partly known."""

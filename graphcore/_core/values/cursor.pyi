"""Reading the node under inference."""

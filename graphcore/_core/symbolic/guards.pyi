"""Guards, and the Switch and Merge nodes that make and end them."""

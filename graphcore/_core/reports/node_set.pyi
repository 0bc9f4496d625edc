"""Sets of nodes, which Python holds as the bits of an int."""

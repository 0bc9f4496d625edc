"""Floor division and its remainder."""

"""What stacks and tensor arrays hold."""

"""Stacks, queues, optionals and the other containers that a handle stands for."""

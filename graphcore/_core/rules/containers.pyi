"""Stacks, queues, tables and the other containers that a handle stands for."""

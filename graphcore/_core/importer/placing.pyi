"""Adds scanned nodes to the store, each after its inputs."""

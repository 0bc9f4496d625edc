"""The replicas and partitions of a TPU computation."""

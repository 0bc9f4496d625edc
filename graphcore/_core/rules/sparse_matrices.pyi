"""CSR matrices. Each is a scalar variant, whose handle data is the dense shape of a matrix or a batch."""

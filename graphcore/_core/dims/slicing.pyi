"""The plan of a strided slice."""

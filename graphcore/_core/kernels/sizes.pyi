"""Kernels that turn shapes into values, and that compute on shape vectors."""

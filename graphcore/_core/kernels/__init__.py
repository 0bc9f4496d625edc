"""Kernels that fold small tensors, one module for each family of ops. Importing one registers its kernels."""

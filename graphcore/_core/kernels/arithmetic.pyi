"""Kernels that compute: element-wise ops, casts, reductions and scans."""

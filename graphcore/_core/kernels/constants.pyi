"""Kernels of the ops whose value is stored, or is their input's."""

"""Ops that pad a tensor, or move blocks of it between its spatial axes and its batch or channels."""

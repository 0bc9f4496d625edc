"""Tarjan's search for strongly connected components, along inputs and without recursion."""

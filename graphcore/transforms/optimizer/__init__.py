"""The optimiser. `pipeline` runs the rewrites, and `families`, `layers` and `nodes` serve several of them.

Each other module is one family of rewrites. Those that need no arrays are compiled, in pyx/optimizer.
"""

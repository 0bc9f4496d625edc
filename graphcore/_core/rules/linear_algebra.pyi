"""Shape rules: decompositions, solvers and Fourier transforms."""

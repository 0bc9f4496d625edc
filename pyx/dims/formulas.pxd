"""Formulas: expressions as plain Python values, which need no table.

A formula is an int, a name, or a tuple that starts with what it does:

    ("+", ((coefficient, formula), ...), constant)
    ("*", operands)   ("//", operands)   ("%", operands)   ("min", operands)   ("max", operands)
    ("broadcast", operands, those of them that may be 0)

Equal expressions give equal formulas, whichever table they come from.
"""

from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.terms cimport Terms


cdef object formula_of(Terms t, Dim dim)
cdef Dim intern_formula(Terms t, formula) except Dim.ERROR
cdef frozenset names_in(formula)
cdef object evaluate_formula(formula, dict sizes)

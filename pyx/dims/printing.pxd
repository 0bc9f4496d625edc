cdef str formula_text(formula)  # a Python expression of + - * // %, min, max, names and integers

cdef class Operand:
    # The base of Tensor. Its operators add nodes, which `self.graph._apply_operator` does for it.
    pass

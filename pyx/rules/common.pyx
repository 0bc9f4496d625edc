from graphcore._core.dims.shapes cimport Shape


cdef int unchanged(Context c) except -1 nogil:
    return c.pass_through(0, 0)


cdef int all_unchanged(Context c) except -1 nogil:
    for index in range(c.num_outputs):
        c.pass_through(index, index)
    return 0


cdef int broadcasting(Context c) except -1 nogil:
    return c.set_output(0, c.broadcast(c.input(0), c.input(1)))


cdef int unknown_shapes(Context c) except -1 nogil:
    return 0


cdef int scalars(Context c) except -1 nogil:
    return c.set_outputs(Shape.SCALAR)

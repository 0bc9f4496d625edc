"""Rules, and parts of rules, that several families share."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport known, size
from graphcore._core.ops.dtypes cimport dtype_name


cdef int unchanged(Context c) except -1 nogil:
    return c.pass_through(0, 0)


cdef int like_inputs(Context c) except -1 nogil:
    return like_inputs_from(c, 0, 0)


cdef int broadcasting(Context c) except -1 nogil:
    return c.set_output(0, c.broadcast(c.input(0), c.input(1)))


cdef int unknown_shapes(Context c) except -1 nogil:
    return 0


cdef int scalars(Context c) except -1 nogil:
    return c.set_outputs(Shape.SCALAR)


cdef int like_inputs_from(Context c, int64_t first_input, int64_t first_output) except -1 nogil:
    for offset in range(c.num_outputs - first_output):
        c.set_output(first_output + offset, c.input(first_input + offset))
    return 0


cdef Shape merged_inputs(Context c, int64_t count) except Shape.ERROR nogil:
    shape = Shape.UNKNOWN
    for index in range(count):
        shape = c.merge(shape, c.input(index)) if index else c.input(0)
    return shape


cdef int check_rows(Context c, int64_t model, int64_t first, int64_t past) except -1 nogil:
    for index in range(first, past):
        c.merge_dims(c.dim(c.input(model), 0), c.dim(c.input(index), 0))
    return 0


cdef Shape same_rank(Context c, Shape shape) except Shape.ERROR nogil:
    return c.new_shape(c.rank(shape)) if c.has_rank(shape) else shape


cdef Dim rank_as_size(Context c, Shape shape) noexcept nogil:
    return size(c.rank(shape)) if c.has_rank(shape) else c.unknown()


cdef Dim attr_size(Context c, const char* name) except Dim.ERROR nogil:
    return size(c.attr_int(name))


cdef int require_dtype(const char* contents, int held, int asked) except -1 nogil:
    if held != asked:
        with gil:
            raise ValueError(
                f"the dtype of {contents.decode()} is {dtype_name(held)}, not {dtype_name(asked)}"
            )
    return 0


cdef Shape input_with_known_rank(Context c, int64_t index) except Shape.ERROR nogil:
    if not c.has_rank(c.input(index)) and not c.symbolic:
        fail("the rank of input {} must be known", index)
    return c.input(index)


cdef Dim known_dim(Context c, int64_t index, int64_t axis) except Dim.ERROR nogil:
    dim = c.dim(c.input(index), axis)
    if not known(dim) and not c.symbolic:
        fail("the size of input {} along axis {} must be known", index, axis)
    return dim

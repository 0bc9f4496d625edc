from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.rows cimport Rows
from graphcore._core.dims.dim cimport Dim
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.cursor cimport Cursor
from graphcore._core.infer.frame cimport Facts, Frame, Value, facts_of
from graphcore._core.wire.attrs cimport Ints
from graphcore._core.wire.fields cimport DT_BOOL, DT_DOUBLE, DT_FLOAT, DT_INT32, DT_INT64, is_integer


cdef enum Needs:  # what must be known before a kernel runs
    OPERANDS  # the value of every input; in plain precision, complete
    PARTIAL_OPERANDS  # the first input's value, even if not complete; the kernel judges the rest
    SHAPES  # its inputs' shapes, and failing that their values if they have any; its refusals stand
    NOTHING


cdef struct Request:
    Frame* frame
    int32_t tensor
    int32_t progress  # through its node's inputs


cdef struct Constant:  # what has been read from a tensor attr
    Shape shape  # ERROR until then
    bint is_checked  # The shape has proved to be one that a constant may have.
    const Value* value


cdef struct Ratio:  # a float that is made from expressions; to all but kernels its item is an unknown
    Dim numerator
    Dim denominator  # positive


cdef class Folder(Cursor):
    # Computes values on demand, by running a kernel at each node upstream. A kernel that refuses,
    # or leaves a result unset, makes that value unknown. Values last until `forget_values`.
    cdef Arena value_arena
    cdef Rows[Request] requests
    cdef Rows[int32_t] evaluated  # tensors of the graph's own frame
    cdef Rows[Constant] constants  # by attr id
    cdef Rows[int32_t] used_constants
    cdef Rows[Ratio] ratios
    cdef int64_t spent
    cdef Value unseen

    cdef inline bint sees(self, const Value* value) noexcept nogil:
        """Plain precision hides what is only partly known, as TensorFlow has no such values."""
        return value.complete or (value.known and self.symbolic)

    cdef inline const Value* evaluate(self, int32_t tensor) except NULL nogil:
        """Of a tensor of the current frame. Kernels use `operand` instead."""
        if tensor < 0:
            return &self.unseen
        if facts_of(self.frame, tensor).value == NULL:
            self.compute(tensor)
        return facts_of(self.frame, tensor).value

    cdef int compute(self, int32_t tensor) except -1 nogil
    cdef void forget_values(self, Facts* graph_facts) noexcept nogil
    cdef Constant* constant_attr(self) except NULL nogil  # Gives the attr `value`, with its shape read.

    # For kernels:
    cdef const Value* operand(self, int64_t index) except NULL nogil
    cdef const Ints* numbers(self, int64_t index, int64_t count=*) except NULL nogil  # refuses anything else
    cdef int64_t number(self, int64_t index) except? -0x7000000000000000 nogil  # the same, of one element
    cdef int64_t only_item(self, int64_t index) except? -0x7000000000000000 nogil  # of any kind
    cdef Shape spelled_shape(self, int64_t index) except Shape.ERROR nogil  # an operand's items, as sizes
    cdef int64_t zero(self, int dtype) except -1 nogil  # as an item
    cdef Dim new_ratio(self, Ratio ratio) except Dim.ERROR nogil
    cdef Ratio ratio_at(self, int64_t item) noexcept nogil  # its numerator is unknown if the item is no ratio
    cdef int64_t count_elements(self, Shape shape) noexcept nogil
    cdef int spend(self, int64_t steps) except -1 nogil  # before any work that a new value does not pay for
    cdef Value* result(self, int64_t index, Shape shape) except NULL nogil  # the kernel sets every item
    cdef int forward(self, int64_t index, const Value* value) except -1 nogil  # a result that exists already
    cdef void* scratch(self, int64_t size) except NULL nogil
    cdef Value* new_value(self, int dtype, Shape shape) except NULL nogil
    cdef void seal(self, Value* value) noexcept nogil  # once a new value's items are set


cdef bint is_vague(Folder f, Shape shape) noexcept nogil  # its rank or a size is unknown
# A value whose items are all unknown, or `unseen` where such a one would be of no use.
cdef const Value* stand_in(Folder f, int dtype, Shape shape) except NULL nogil

ctypedef int (*Kernel)(Folder f) except -1 nogil

# `symbolic_only` is for ops at which TensorFlow stops evaluating; it leaves plain precision as it was.
cdef int register_kernel(Kernel kernel, str op_names, Needs needs=*, bint symbolic_only=*) except -1


cdef inline bint holds_dims(int dtype) noexcept nogil:
    return is_integer(dtype) or dtype == DT_BOOL


cdef inline bint holds_sizes(int dtype) noexcept nogil:
    return dtype == DT_INT32 or dtype == DT_INT64


cdef inline bint holds_reals(int dtype) noexcept nogil:
    return dtype == DT_FLOAT or dtype == DT_DOUBLE


cdef inline double real_of(int64_t item) noexcept nogil:
    cdef double real
    memcpy(&real, &item, 8)
    return real


cdef inline int64_t bits_of(double real) noexcept nogil:
    cdef int64_t item
    memcpy(&item, &real, 8)
    return item

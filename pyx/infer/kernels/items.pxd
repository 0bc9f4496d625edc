"""Arithmetic on single items of values. Whatever has no certain result gives an unknown.

int32 and int64 arithmetic on expressions is taken not to overflow, unless it could for small sizes.
"""

from libc.stdint cimport int64_t

from graphcore._core.infer.folder cimport Folder
from graphcore._core.infer.kernels.operations cimport Operation


cdef int64_t apply(
    Folder f, Operation operation, int dtype, int64_t a, int64_t b
) except? -0x7000000000000000 nogil
cdef int64_t convert(Folder f, int64_t item, int source, int target) except? -0x7000000000000000 nogil
cdef int64_t number_item(int dtype, int64_t number) noexcept nogil  # a small number, in any numeric dtype
cdef int64_t extreme_item(int dtype, bint highest) noexcept nogil
cdef int64_t item_from_bits(int dtype, int64_t bits) noexcept nogil  # as a tensor stores it
cdef int64_t stored_item(Folder f, int dtype, int64_t bits) noexcept nogil  # the same, if it can be an item

"""Arithmetic on items that are not numbers, for symbolic precision.

A float made from an expression is a Ratio. It is followed only through steps that round nothing, and
through one last division that is then rounded to an integer, which the division's error cannot move.
That holds while numerators fit the significand: for float32, below 2**24.
"""

from libc.stdint cimport int64_t

from graphcore._core.dims.dim cimport Dim
from graphcore._core.infer.folder cimport Folder
from graphcore._core.infer.kernels.operations cimport Operation


cdef Dim apply_to_expressions(Folder f, Operation op, int dtype, Dim a, Dim b) except Dim.ERROR nogil
cdef Dim apply_to_ratios(Folder f, Operation op, int dtype, int64_t a, int64_t b) except Dim.ERROR nogil
cdef Dim ratio_of_integer(Folder f, int dtype, Dim integer) except Dim.ERROR nogil
cdef Dim integer_of_ratio(Folder f, int64_t item) except Dim.ERROR nogil  # truncates

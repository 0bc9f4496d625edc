cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.rows cimport Rows
from graphcore._core.importer.workspace cimport Workspace
from graphcore._core.ir.rows cimport Node
from graphcore._core.views.operand cimport Operand


cdef class ViewCache(Workspace):
    # A graph whose rows have views. While a view lives, its row gives that same object.
    cdef Rows[PyObject*] operations  # borrowed; a view clears its slot as it dies
    cdef Rows[PyObject*] tensors
    cdef list op_names  # as str, by op id
    cdef tuple listing  # all operations, or None
    cdef int64_t listed_at  # the revision at which they were last listed
    cdef Operation last_wide  # It keeps its lists, for a caller who asks for it again and again.
    cdef tuple last_readers  # the readers of each output of one node, with what they were found for

    cdef Operation operation(self, int32_t node)
    cdef Tensor tensor(self, int32_t tensor)
    cdef int move_tensors(self, int32_t old, int32_t new, int32_t count) except -1  # Their views follow.


@cython.final
cdef class WideLists:  # An operation with many inputs or outputs keeps them here.
    cdef tuple inputs
    cdef int64_t rewirings  # The inputs hold while the graph has had this many.
    cdef list outputs


# It has no C methods, since the pointer to their table would make each view a quarter larger.
@cython.final
@cython.no_gc_clear
cdef class Operation:
    cdef readonly ViewCache graph
    cdef int32_t index  # ABSENT once its row is undone
    cdef WideLists wide  # or None
    cdef object __weakref__


cdef const Node* row_of(Operation op) except NULL  # Raises ValueError if the node is gone.


@cython.final
@cython.no_gc_clear
cdef class Tensor(Operand):
    cdef readonly ViewCache graph
    cdef int32_t index
    cdef object __weakref__

    cdef int32_t checked(self) except -1
    cdef int dtype_number(self) except -1

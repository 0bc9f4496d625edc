from graphcore._core.views.elements cimport ViewCache


cdef class GraphRows(ViewCache):
    cdef object __weakref__

from graphcore._core.views.dtype cimport DType
from graphcore._core.views.elements cimport Tensor
from graphcore._core.views.scopes cimport ScopedGraph


cpdef ScopedGraph graph_of(values)
cpdef Tensor as_tensor(ScopedGraph graph, value, name, DType dtype=*, DType hint=*)

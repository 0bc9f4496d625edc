from graphcore._core.views.elements cimport Operation
from graphcore._core.views.scopes cimport ScopedGraph


# Adds a node within the open blocks and the caller's transaction. `attrs` has serialised AttrValues.
# A name that ends with a slash is taken as it is, less the slash.
cdef Operation add_node(
    ScopedGraph graph, str op_type, str name, list inputs, dict attrs, bint compute_device=*
)

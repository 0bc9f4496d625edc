# Returns an AttrValue, which is empty if the node has none of that name.
cpdef dict attr_of(dict node, str name)
# Respells each input of these nodes, and each result of the function that they are the body of.
cpdef rewire(list nodes, follow, dict function=*)

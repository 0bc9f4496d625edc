"""Lists the leaves of nested lists, tuples and dicts, in TensorFlow's order."""

from collections.abc import Mapping, MappingView, Sequence

cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except *
    void Py_LeaveRecursiveCall()


cdef dict nested_types = {}  # Asking an abstract class is slow, so each type's answer is kept.


cpdef bint is_nested(seq) except -1:
    """Tells whether it is a mapping, a view of one, or a sequence other than a string."""
    kind = type(seq)
    answer = nested_types.get(kind)
    if answer is None:
        answer = issubclass(kind, (Mapping, MappingView, Sequence)) and not issubclass(kind, (str, bytes))
        if len(nested_types) >= 256:  # Programs can make classes without end.
            nested_types.clear()
        nested_types[kind] = answer
    return answer


def flatten(structure, expand_composites=False):
    """A dict's values come in the order of its sorted keys."""
    return add_leaves(structure, [])


cdef list add_leaves(structure, list leaves):
    if not is_nested(structure):
        leaves.append(structure)
        return leaves
    Py_EnterRecursiveCall(" in a nested structure")
    try:
        if isinstance(structure, dict) or (
            not isinstance(structure, (list, tuple)) and isinstance(structure, Mapping)
        ):
            for key in sorted(structure):
                add_leaves(structure[key], leaves)
        else:
            for item in structure:
                add_leaves(item, leaves)
    finally:
        Py_LeaveRecursiveCall()
    return leaves

"""Walks nested lists, tuples and dicts, in TensorFlow's order."""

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
        for item in items_of(structure):
            add_leaves(item, leaves)
    finally:
        Py_LeaveRecursiveCall()
    return leaves


cpdef assert_same_structure(nest1, nest2, bint check_types=True, expand_composites=False):
    """Raises ValueError if lengths differ. `check_types` also compares keys, and types with a TypeError."""
    if not is_nested(nest1) and not is_nested(nest2):
        return
    is_alike = is_nested(nest1) and is_nested(nest2)
    if is_alike and check_types:
        if type(nest1) is not type(nest2) and kind_of(nest1) != kind_of(nest2):
            raise TypeError(f"{nest1!r} and {nest2!r} are of different types.")
        is_alike = not is_mapping(nest1) or nest1.keys() == nest2.keys()
    if not is_alike or len(nest1) != len(nest2):
        raise ValueError(f"{nest1!r} and {nest2!r} are not nested alike.")
    Py_EnterRecursiveCall(" in a nested structure")
    try:
        for first, second in zip(items_of(nest1), items_of(nest2)):
            assert_same_structure(first, second, check_types)
    finally:
        Py_LeaveRecursiveCall()


cdef object kind_of(structure):
    if hasattr(structure, "_fields"):
        return type(structure).__name__, structure._fields
    return Mapping if is_mapping(structure) else tuple if isinstance(structure, tuple) else list


cdef bint is_mapping(structure) except -1:
    return isinstance(structure, dict) or (
        not isinstance(structure, (list, tuple)) and isinstance(structure, Mapping)
    )


cdef object items_of(structure):
    return [structure[key] for key in sorted(structure)] if is_mapping(structure) else structure

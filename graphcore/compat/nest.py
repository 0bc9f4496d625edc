"""`tf.nest`: nested lists, tuples and dicts. A dict's values come in the order of its sorted keys."""

from collections import UserDict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

from graphcore._core.building.nests import assert_same_structure, flatten, is_nested

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False) -> Any:
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but {len(flat_sequence)} values were given.")
    return _packed(structure, iter(flat_sequence))


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    if not structure:
        raise ValueError("map_structure needs at least one structure.")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    return _packed(structure[0], iter([func(*each) for each in zip(*map(flatten, structure), strict=True)]))


def _packed(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_nested(structure):
        return next(leaves)
    if isinstance(structure, Mapping):
        packed = _copy(structure)
        for key in sorted(structure):
            packed[key] = _packed(structure[key], leaves)
        return packed
    items = [_packed(item, leaves) for item in structure]
    if hasattr(structure, "_fields"):
        return type(structure)(*items)
    keeps_type = type(structure) is not list and isinstance(structure, tuple | list | deque)
    return type(structure)(items) if keeps_type else items


def _copy(mapping: Mapping[Any, Any]) -> Any:
    """Keeps the class of a dict, and the factory of a defaultdict."""
    return copy(mapping) if isinstance(mapping, dict | UserDict) else dict(mapping)

"""`tf.nest`: nested lists, tuples and dicts. A dict's values come in the order of its sorted keys."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from graphcore._core.building.nests import flatten, is_nested

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises ValueError if lengths differ. `check_types` also compares keys, and types with a TypeError."""
    if not is_nested(nest1) and not is_nested(nest2):
        return
    if is_nested(nest1) and is_nested(nest2):
        if check_types and _kind(nest1) != _kind(nest2):
            raise TypeError(f"{nest1!r} and {nest2!r} are of different types.")
        has_other_keys = check_types and isinstance(nest1, Mapping) and nest1.keys() != nest2.keys()
        if len(nest1) == len(nest2) and not has_other_keys:
            for first, second in zip(_items(nest1), _items(nest2), strict=True):
                assert_same_structure(first, second, check_types)
            return
    raise ValueError(f"{nest1!r} and {nest2!r} are not nested alike.")


def _kind(structure: Any) -> object:
    if hasattr(structure, "_fields"):
        return type(structure).__name__, structure._fields
    return next((kind for kind in (Mapping, tuple) if isinstance(structure, kind)), list)


def _items(structure: Any) -> Any:
    return map(structure.__getitem__, sorted(structure)) if isinstance(structure, Mapping) else structure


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
        packed = structure.copy() if isinstance(structure, OrderedDict | defaultdict) else dict(structure)
        for key in sorted(structure):
            packed[key] = _packed(structure[key], leaves)
        return packed
    items = [_packed(item, leaves) for item in structure]
    if hasattr(structure, "_fields"):
        return type(structure)(*items)
    return tuple(items) if isinstance(structure, tuple) else items

"""The dtype and shape of a graph's tensors."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, repeat
from typing import Any, NamedTuple

from graphcore._core.analysis.substrings import names_containing
from graphcore.lookup import by_tensor
from graphcore.names import without_port
from graphcore.reports.opening import Model, Tags, as_graph
from graphcore.suggestions import suggestion
from graphcore.symbolic_shapes import GivenShape, Inputs, Shape, Shapes, infer_shapes

# All from the first bracket to the last counts as one wildcard, and so does all after one that stays open.
_WILDCARDS = re.compile(r"\[.*[^\[!]\]|\[.*|[*?]", re.DOTALL)


class TensorRow(NamedTuple):
    """A tensor in the result of `list_tensors`."""

    name: str
    op: str
    dtype: str
    shape: Shape


def list_tensors(
    model: Model, patterns: Iterable[str] = (), inputs: Inputs | None = None, tags: Tags = None
) -> list[TensorRow]:
    """Lists every tensor, or those whose names match a pattern, in order and inside functions too.

    A pattern with `*`, `?` or `[` must match a whole name, with or without its port; any other may match a
    part. With `inputs` the shapes are those of `infer_shapes`, and without, the graph's own.
    """
    graph = as_graph(model, tags)
    patterns = [patterns] if isinstance(patterns, str) else list(patterns)
    named: Mapping[Any, GivenShape] = inputs or {}
    given = by_tensor(graph, named)
    # Without inputs a refusal is no error: the graph was accepted, and its own shapes are listed.
    shapes = infer_shapes(graph, given, nested=True) if given else Shapes(graph, {}, nested=True)
    rows = shapes._listing(with_own_shapes=not given)
    if patterns:
        chosen = set(_matching(patterns, [row[0] for row in rows]))
        rows = [row for row in rows if row[0] in chosen]
    return list(map(tuple.__new__, repeat(TensorRow), rows))  # This spares a Python call for each row.


def _matching(patterns: list[str], names: list[str]) -> Iterator[str]:
    """A pattern is tried only on the names that contain the rarest of its literal parts."""
    parts = {pattern: _WILDCARDS.split(pattern) for pattern in patterns}
    holders = names_containing(chain.from_iterable(parts.values()), names)
    for pattern, literals in parts.items():
        found = min((holders[part] for part in literals), key=len)
        if len(literals) > 1:
            whole = f"{fnmatch.translate(pattern)}|{fnmatch.translate(pattern + ':[0-9]*')}"
            found = list(filter(re.compile(whole).match, found))
        if not found:
            nearest = suggestion(pattern.strip("*"), map(without_port, names))
            raise ValueError(f"No tensor matches {pattern!r}.{nearest}")
        yield from found

"""The names nearest to one that is not there."""

import heapq
from collections.abc import Iterable
from difflib import SequenceMatcher

from graphcore._core.analysis.name_similarity import NameSimilarity

_SHORTLIST = 100  # difflib is too slow for every name of a large graph
_LEAST_SIMILARITY = 0.6
_OTHER_SCOPE = 0.85  # what a match is worth if it leaves out scopes


def nearest_names(wanted: str, names: Iterable[str], count: int = 3) -> list[str]:
    """Lists the close names, best first. A name with more or fewer scopes counts as close."""
    shortlist = heapq.nlargest(_SHORTLIST, names, key=NameSimilarity(wanted))
    scores = {name: _similarity(wanted.lower(), name.lower()) for name in shortlist}
    close = [name for name in scores if scores[name] >= _LEAST_SIMILARITY]
    return sorted(close, key=lambda name: (-scores[name], len(name)))[:count]


def suggestion(wanted: str, names: Iterable[str]) -> str:
    """Returns a sentence to end a message with, led by a space, or nothing if no name is close."""
    nearest = nearest_names(wanted, names)
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""


def _similarity(first: str, second: str) -> float:
    short, long = sorted([first.split("/"), second.split("/")], key=len)
    windows = ("/".join(long[start : start + len(short)]) for start in range(len(long) - len(short) + 1))
    in_part = max(SequenceMatcher(None, "/".join(short), window).ratio() for window in windows)
    return max(SequenceMatcher(None, first, second).ratio(), _OTHER_SCOPE * in_part)

"""Patterns choose among a graph's tensors."""

from fnmatch import fnmatchcase

import pytest
from builders import loaded, names, placeholder
from hypothesis import example, given
from hypothesis import strategies as st

from graphcore import list_tensors

NAMES = ["a:0", "ab:0", "aab:0", "b/a:0", "b/ab0:0", "aaa/b:0"]
GRAPH = loaded(*(placeholder(name[:-2]) for name in NAMES))


def matches(name, pattern):
    if set(pattern) & set("*?["):
        return fnmatchcase(name, pattern) or fnmatchcase(name, pattern + ":[0-9]*")
    return pattern in name


@given(st.lists(st.text("aab/:0*?[]!", max_size=6), min_size=1, max_size=2))
@example(["a", "aa", "ab:", "", "a"])
@example(["[ab]/[!b]*", "a[]a]b", "[!]b]b", "*a?/b"])
def test_patterns_match_as_each_would_alone(patterns):
    if all(any(matches(name, pattern) for name in NAMES) for pattern in patterns):
        wanted = [name for name in NAMES if any(matches(name, pattern) for pattern in patterns)]
        assert names(list_tensors(GRAPH, patterns)) == wanted
    else:
        with pytest.raises(ValueError, match="No tensor matches"):
            list_tensors(GRAPH, patterns)

"""Follows the advice of a refusal, which must lead to the same results."""

import re

from .edits import cut_at, freeze, inline
from .inner_tensors import values_of


def follow_advice(subject, chain, error):
    """The subject after the cut that a refused freeze advises, and frozen. None without such advice."""
    advice = re.search(r"To do without, cut the graph(.*)", str(error))
    if advice is None or not subject.can_run:
        return None
    if "inline_functions" in advice[1]:
        subject = inline(subject, chain)
    names = re.findall(r"'([^']+:\d+)'", advice[1])
    for name, values in [(name, values_of(subject, name)) for name in names]:
        if subject.has(name):
            subject = cut_at(
                subject,
                chain,
                name,
                {each: values[each] for each in values if each in subject.feeds},
                subject.outputs,
            )
    # The advice was for the outputs of the refused step, and those of another model may need their own.
    try:
        return freeze(subject, chain)
    except ValueError as again:
        assert not any(repr(name) in str(again) for name in names), f"the same advice again: {again}"
        return None

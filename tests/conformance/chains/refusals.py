"""The refusals that can be right. Each names a cause in the user's model, which must have that trait."""

import re

# A cause, the words that name it, and the trait of the models that have it.
_CAUSES = [
    ("a tensor to cut at must be a constant", r"Cannot cut at .*TensorList.* must be a constant", "lists"),
    ("a constant holds the old size", r"nodes? pins? the old sizes", "pinned"),
    ("the outputs read what they write", r"Cannot freeze: the outputs write variable", "writes"),
    ("a variable to fix is written", r"Cannot fix variable .* writes it for the outputs", "writes"),
    (
        "a variable to fix is an optimiser's slot",
        r"Cannot fix variable .*ApplyAdam.* needs it as a variable",
        "trains",
    ),
]


def cause_of(error, traits):
    """None for an error that is a fault of graphcore's."""
    if isinstance(error, ValueError) and "would break the graph" not in str(error):
        for cause, words, trait in _CAUSES:
            if trait in traits and re.search(words, str(error)):
                return cause
    return None

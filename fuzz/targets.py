"""What is fuzzed. An input is bytes, and its check raises at anything but an answer or a clear refusal."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from fuzz import checkpoints, files, graphs, text, uses, wire
from fuzz.verifying import verify_every_edit

verify_every_edit()


class Target(NamedTuple):
    generate: Callable[[Random], bytes]
    mutate: Callable[[Random, bytes, bytes], bytes]  # an input, with another to borrow from
    check: Callable[[bytes], None]
    share: int  # of the time


TARGETS = {
    "wire": Target(wire.generate, wire.mutate, wire.check, 2),
    "files": Target(files.generate, files.mutate, uses.check, 3),
    "text": Target(text.generate, text.mutate, text.check, 2),
    "checkpoints": Target(checkpoints.generate, checkpoints.mutate, checkpoints.check, 1),
    "graphs": Target(graphs.generate, graphs.mutate, uses.check, 16),
}

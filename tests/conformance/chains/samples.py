"""The inputs that models take, and the values that they are fed."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

WORDS = ["ant", "bee", "cat", "dog"]


class Sample(NamedTuple):
    """A model of fixed sizes is built for the small samples."""

    is_large: bool
    is_training: bool  # its x has the other sign too, so that each branch is taken in some sample

    def value(self, role):
        batch, steps = (3, 5) if self.is_large else (2, 4)
        random = np.random.default_rng([*self, len(role)])
        sign = -1 if self.is_training else 1
        return {
            "x": sign * random.uniform(0.1, 1, [batch, 3]).astype(np.float32),
            "steps": random.normal(size=[batch, steps, 3]).astype(np.float32),
            "words": np.array(
                [word.encode() for word in random.permutation([*WORDS, "eel"])[:batch]], object
            ),
            "training": np.bool_(self.is_training),
            "keep_prob": np.float32(1),
        }[role]


SAMPLES = [Sample(is_large, is_training) for is_large in (False, True) for is_training in (False, True)]


def spec_of(role, is_fixed):
    value = SAMPLES[0].value(role)
    sizes = zip(value.shape, SAMPLES[-1].value(role).shape, strict=True)
    shape = [small if is_fixed or small == large else None for small, large in sizes]
    return tf.TensorSpec(shape, tf.as_dtype(value.dtype), role)


def weights_for(name, shape, variant):
    """The two variants of a model have the same names, and other weights."""
    return np.random.default_rng([variant, *name.encode()]).uniform(-1, 1, shape).astype(np.float32)


def words_for(variant):
    return WORDS[::-1] if variant else WORDS

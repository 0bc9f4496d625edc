"""Blocks keep their content, however the memory around them is freed and used again."""

import random
from concurrent.futures import ThreadPoolExecutor

from builders import T, placeholder, sketch

import graphcore as tf
from graphcore._core.base.buffers import Block


def test_blocks_never_overlap():
    chance, held = random.Random(0), []
    for number in range(3000):
        size = int(2 ** chance.uniform(12, 22.5 if number % 20 == 0 else 18))
        block, content = memoryview(Block(size)), bytes([number % 256]) * size
        block[:] = content
        held.append((block, content))
        while len(held) > chance.randrange(200):
            block, content = held.pop(chance.randrange(len(held)))
            assert block.tobytes() == content


def test_threads_share_the_freed_memory():
    links = (f"n{at + 1} Neg n{at} | {T}" for at in range(3000))
    content = sketch(placeholder("n0", [2]), *links).SerializeToString()
    expected = tf.load(content).as_graph_def(add_shapes=True)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: tf.load(content).as_graph_def(add_shapes=True) == expected, range(60)))

"""Write the small checkpoints in tests/data/checkpoints/.

Usage: python tools/generate_checkpoint_fixtures.py   (needs TensorFlow)
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).resolve().parents[1] / "tests/data/checkpoints"
GRID = np.arange(600, dtype=np.int16).reshape(200, 3)


def save(prefix: Path, *entries: tuple[str, str, Any]) -> None:
    names, slices, tensors = zip(*entries, strict=True)
    tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=names, shape_and_slices=slices, tensors=tensors)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    save(
        FOLDER / "plain",
        ("empty", "", tf.zeros([0, 2])),
        ("layer/bias", "", tf.constant([1.5, -2], tf.bfloat16)),
        ("layer/kernel", "", tf.constant([[1.0, 2, 3], [4, 5, 6]])),
        ("step", "", tf.constant(2**40, tf.int64)),
        ("words", "", tf.constant([b"caf\xc3\xa9", b"", b"a\0" * 100])),
    )
    with tempfile.TemporaryDirectory() as scratch:
        first, second = Path(scratch, "first"), Path(scratch, "second")
        save(first, ("grid", "200 3 0,130:-", GRID[:130]), ("half_saved", "4 0,2", tf.constant([1, 2])))
        save(second, ("grid", "200 3 130,70:-", GRID[130:]))
        tf.raw_ops.MergeV2Checkpoints(
            checkpoint_prefixes=[str(first), str(second)],
            destination_prefix=str(FOLDER / "sharded"),
            delete_old_dirs=False,
        )
    tf.raw_ops.Save(filename=str(FOLDER / "v1.ckpt"), tensor_names=["x"], data=[tf.constant(1.0)])


if __name__ == "__main__":
    main()

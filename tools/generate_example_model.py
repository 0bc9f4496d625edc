"""Write examples/classifier/, the tiny SavedModel that the manual and the tests freeze.

Usage: python tools/generate_example_model.py   (needs TensorFlow)
"""

import shutil
from pathlib import Path
from typing import Any

import tensorflow as tf

FOLDER = Path(__file__).resolve().parents[1] / "examples/classifier"


def main() -> None:
    model = tf.Module()
    model.kernel = tf.Variable([[1.0, -1.0], [0.5, 2.0], [-2.0, 0.25]], name="kernel")
    model.bias = tf.Variable([0.5, -0.5], name="bias")
    model.calls = tf.Variable(0, name="calls")

    def dense(features: Any) -> Any:
        return tf.nn.bias_add(tf.matmul(features, model.kernel), model.bias)

    layer = tf.function(dense)

    def classify(features: Any) -> dict[str, Any]:
        logits = layer(features)
        return {"label": tf.argmax(logits, axis=1), "scores": tf.nn.softmax(logits)}

    def count() -> dict[str, Any]:
        return {"calls": model.calls.assign_add(1)}

    signatures = {
        "serving_default": tf.function(classify).get_concrete_function(tf.TensorSpec([None, 3])),
        "count": tf.function(count).get_concrete_function(),
    }
    shutil.rmtree(FOLDER, ignore_errors=True)
    tf.saved_model.save(model, str(FOLDER), signatures)
    (FOLDER / "assets").rmdir()
    (FOLDER / "fingerprint.pb").unlink()


if __name__ == "__main__":
    main()

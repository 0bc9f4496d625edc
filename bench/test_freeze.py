"""Freezing a SavedModel to a file, beside TensorFlow's own freezing, as whole processes."""

import importlib.util
import subprocess
import sys

import jobs
import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")

BUILD = """
import sys, tensorflow as tf
getattr(tf.keras.applications, sys.argv[1])(weights=None).export(sys.argv[2], verbose=False)
"""
OURS = """
import sys, graphcore
graphcore.transforms.freeze(graphcore.load(sys.argv[1])).save(sys.argv[2])
"""
THEIRS = """
import sys, tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
model = tf.saved_model.load(sys.argv[1])
frozen = convert_variables_to_constants_v2(model.signatures["serving_default"])
with open(sys.argv[2], "wb") as stream:
    stream.write(frozen.graph.as_graph_def().SerializeToString())
"""


@pytest.mark.parametrize("name", ["MobileNetV2", "ResNet50"])
def test_freeze(contest, tmp_path, name):
    folder, frozen = str(tmp_path / name), str(tmp_path / "frozen.pb")
    subprocess.run([sys.executable, "-c", BUILD, name, folder], check=True, capture_output=True)
    ours, theirs = (jobs.process_seconds("-c", script, folder, frozen) for script in (OURS, THEIRS))
    contest(f"a new process freezes {name}", ours, theirs, 10)

"""Write TensorFlow's op definitions, less their descriptions, to graphcore/_data/.

Usage: python tools/generate_op_table.py   (needs TensorFlow)
"""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

DATA = Path(__file__).resolve().parents[1] / "graphcore/_data"


def main() -> None:
    registered = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    ops = sorted(op_def_pb2.OpList.FromString(registered).op, key=lambda op: op.name)
    for op in ops:
        op.ClearField("summary")
        for part in (op, *op.input_arg, *op.output_arg, *op.attr):
            part.ClearField("description")
        if op.HasField("deprecation"):
            op.deprecation.ClearField("explanation")
    (DATA / "ops.pb").write_bytes(op_def_pb2.OpList(op=ops).SerializeToString(deterministic=True))
    (DATA / "ops.version").write_text(f"{tf.__version__} {tf.version.GRAPH_DEF_VERSION}\n")
    print(f"{len(ops)} ops from TensorFlow {tf.__version__}")


if __name__ == "__main__":
    main()

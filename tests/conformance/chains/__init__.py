"""The differential test: random chains of edits on small models, with TensorFlow computing both ends.

It uses only graphcore's public names. `python -m tests.conformance.chains --help` tells how to run it.
"""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

"""Imports every family of shape rules and of kernels, so that adding a family is adding a file."""

import os
from importlib.machinery import EXTENSION_SUFFIXES


def import_families() -> None:
    for layer in ("infer.kernels", "rules"):
        for file_name in sorted(os.listdir(os.path.join(os.path.dirname(__file__), *layer.split(".")))):
            if file_name.endswith(tuple(EXTENSION_SUFFIXES)):
                __import__(f"{__package__}.{layer}.{file_name.partition('.')[0]}")

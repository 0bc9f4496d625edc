"""Runs a test in a process of its own, with 4 GiB of memory and a few seconds of CPU time."""

import functools
import os
import subprocess
import sys

import pytest

MEMORY = 4 << 30
SECONDS = 30
# Python overwrites the memory that it frees, and numpy reserves none for threads.
SETTINGS = {"PYTHONMALLOC": "debug", "OPENBLAS_NUM_THREADS": "1"}
PROGRAM = f"""
import resource, runpy, sys
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY}, {MEMORY}))
resource.setrlimit(resource.RLIMIT_CPU, ({SECONDS}, {SECONDS}))
runpy.run_path(sys.argv[1])[sys.argv[2]].__wrapped__(**eval(sys.argv[3]))
"""


def capped(test):
    """Its arguments must be literals or paths; a path arrives as text."""

    @functools.wraps(test)
    def run(**arguments):
        literals = {
            key: str(value) if isinstance(value, os.PathLike) else value for key, value in arguments.items()
        }
        result = subprocess.run(
            [sys.executable, "-c", PROGRAM, test.__code__.co_filename, test.__name__, repr(literals)],
            env=os.environ | SETTINGS | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr[-2000:]

    return pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")(run)

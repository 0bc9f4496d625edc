"""Lists the nogil functions that take the GIL whenever they return.

Cython does that, without a hint, to release any Python variable of a `with gil` block, even one that never
ran. Threads then wait for each other at every call. The cure is to move the block into a function.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FUNCTION = re.compile(r"^static [^\n;]*?(__pyx_f_\w+)\([^\n]*\{\n(.*?)^\}", re.DOTALL | re.MULTILINE)


def offenders() -> Iterator[str]:
    for source in sorted(Path("pyx").rglob("*.pyx")):
        generated = Path("build/cython", source).with_suffix(".cpp").read_text("utf-8")
        for name, body in FUNCTION.findall(generated):
            _, label, common_exit = body.rpartition("__pyx_L0:;")
            if label and "PyGILState_Ensure" in common_exit:
                yield f"{source}: {name} takes the GIL on every return"


if __name__ == "__main__":
    sys.exit("\n".join(offenders()) or None)

"""Lists the imports by which a layer of pyx/ reaches into a later layer."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each layer may use itself and the layers before it.
LAYERS = [
    "base",
    "wire",
    "ops",
    "dims",
    "ir",
    "infer",
    "rules",
    "importer",
    "passes",
    "analysis",
    "views",
    "tensors",
    "checkpoints",
    "tfjs",
    "building",
    "editing",
    "optimizer",
]
MODULE_LAYERS = {"families": "rules"}  # This Python module imports every rule.
IMPORT = re.compile(r"\s*(?:from|c?import) graphcore\._core(?:\.| c?import )(\w+)")


def offenders() -> Iterator[str]:
    for source in sorted(Path("pyx").rglob("*.p[xy][dx]")):
        layer = source.parts[1]
        if layer not in LAYERS:
            yield f"{source}: {layer} is not a known layer"
            continue
        allowed = LAYERS[: LAYERS.index(layer) + 1]
        for number, line in enumerate(source.read_text("utf-8").splitlines(), 1):
            found = IMPORT.match(line)
            if found and MODULE_LAYERS.get(found[1], found[1]) not in allowed:
                yield f"{source}:{number}: {layer} may not use {found[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(offenders()) or None)

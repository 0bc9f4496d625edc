"""The README's chart."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def draw(ratios: dict[str, float], path: Path) -> None:
    ordered = dict(sorted(ratios.items(), key=lambda item: item[1]))
    figure = Figure(figsize=(8.5, 0.36 * len(ordered) + 1), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(ordered), list(ordered.values()), height=0.62, color="#2b6cb0")
    axes.bar_label(bars, [f"{ratio:.{int(ratio < 10)}f}x" for ratio in ordered.values()], padding=4)
    axes.set_xlabel("TensorFlow's cost divided by graphcore's")
    axes.margins(x=0.1, y=0.02)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.hashsalt": "graphcore", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})

"""Collects the figures of a run, prints them, and draws those that compare with TensorFlow."""

from pathlib import Path

import graphs
import pytest

FIGURES = []
RATIOS = {}


def pytest_addoption(parser):
    parser.addoption("--chart", type=Path, help="draw the ratios to TensorFlow into this SVG file")


@pytest.fixture(scope="session")
def tiled_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("graphs") / "tiled.pb"
    path.write_bytes(graphs.tiled())
    return path


@pytest.fixture
def report():
    """Adds a line to the run's summary."""
    return FIGURES.append


@pytest.fixture
def contest(report):
    """Records our cost beside TensorFlow's, and fails if the ratio is below the target."""

    def record(title, ours, theirs, target, unit="s"):
        RATIOS[title] = ratio = theirs / ours
        report(f"{title}: {ours:.3g} {unit}, TensorFlow {theirs:.3g} {unit}: {ratio:.1f}x (target {target}x)")
        assert ratio >= target

    return record


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("figures")
    for line in FIGURES:
        terminalreporter.line(line)
    if RATIOS and (path := config.getoption("--chart")):
        from chart import draw

        draw(RATIOS, path)

"""The manual's examples run. A line of the form `expression  # => text` must print as that text."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


def run_beside_examples(folder, *arguments):
    shutil.copytree(ROOT / "examples", folder / "examples")
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))
    checked = re.sub(
        r"^( *)(\S.*?)  +# => (.*)$",
        lambda line: f"{line[1]}assert (shown := str({line[2]})) == {line[3]!r}, shown",
        code,
        flags=re.MULTILINE,
    )
    (tmp_path / "page.py").write_text(checked, "utf-8")
    run_beside_examples(tmp_path, "page.py")


@pytest.mark.parametrize("model", ["encoder.pb", "mobilenet_v2.pb", "lstm_tagger.pb"])
def test_the_demo_imports_a_second_copy(model, tmp_path):
    assert "second/" in run_beside_examples(tmp_path, "examples/demo.py", f"examples/{model}")

"""Installs the committed tree as users would, in new environments, and opens a model in each.

    python tools/check_distribution.py [OLDEST_PYTHON NEWEST_PYTHON]

By default those are the oldest and the newest python3.N on the PATH. The oldest gets the oldest
dependencies that pyproject.toml allows.
"""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MODEL = ROOT / "examples/encoder.pb"
SMOKE_TEST = f"""
import graphcore
graph = graphcore.load({str(MODEL)!r})
assert graph.get_tensor_by_name("dense/BiasAdd:0").shape.as_list() == [None, 2]
assert str(graphcore.infer_shapes(graph, {{"ids": ["batch", "seq"]}})["dense/BiasAdd:0"]) == "(batch, 2)"
graphcore.transforms.freeze(graphcore.load({str(ROOT / "examples/classifier")!r})).save("frozen.pbtxt")
assert any(graphcore.make_ndarray(node.attr["value"].tensor).size for node in
           graphcore.read_graph_def("frozen.pbtxt").node if node.op == "Const")
"""


def run(*command: str | Path, folder: Path) -> None:
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def find_pythons() -> list[str]:
    on_path = filter(None, (shutil.which(f"python3.{minor}") for minor in range(11, 30)))
    # A version manager may leave a launcher for a Python that is not in use.
    working = [path for path in on_path if not subprocess.run([path, "-V"], capture_output=True).returncode]
    return working[:1] + working[1:][-1:] or [sys.executable]


def oldest_dependencies() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return [requirement.replace(">=", "==") for requirement in project["dependencies"]]


def check(python: str, requirements: list[str], scratch: Path) -> None:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    run(python, "-m", "venv", folder, folder=folder)
    scripts = folder / ("Scripts" if sys.platform == "win32" else "bin")
    run(scripts / "pip", "install", "-q", "--no-cache-dir", *requirements, folder=folder)
    run(scripts / "python", "-c", SMOKE_TEST, folder=folder)
    run(scripts / "graphcore", "summary", MODEL, folder=folder)
    print(f"ok: {python}: pip install {' '.join(requirements)}", flush=True)


def main(pythons: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run("git", "clone", "-q", ROOT, "clone", folder=scratch)
        run(sys.executable, "-m", "build", "--sdist", "--outdir", ROOT / "dist", "clone", folder=scratch)
        sdist = max((ROOT / "dist").glob("*.tar.gz"), key=lambda path: path.stat().st_mtime)
        for python in pythons:
            pins = oldest_dependencies() if python == pythons[0] else []
            for source in (str(sdist), f"git+{ROOT.as_uri()}"):  # pip builds a wheel from either
                check(python, [source, *pins], scratch)


if __name__ == "__main__":
    main(sys.argv[1:] or find_pythons())

"""Runs the command as a user does."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples"
_SCRIPT = shutil.which("graphcore", path=str(Path(sys.executable).parent))
COMMAND = [_SCRIPT] if _SCRIPT else [sys.executable, "-m", "graphcore"]


def run(*arguments, status=0, **options):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", cwd=ROOT, **options
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr and "PYTHONDEVMODE" not in result.stderr
    return result


def report(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)


def refusal(*arguments):
    result = run(*arguments, status=2)
    assert not result.stdout
    unindented = [line for line in result.stderr.splitlines() if not line.startswith("  ")]
    has_list = "\n  " in result.stderr
    assert result.stderr.startswith("error: ") and len(unindented) <= 2 + has_list
    return result.stderr


def written(path, message):
    path.write_bytes(message.SerializeToString())
    return path


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def classifier_in(folder):
    return shutil.copytree(EXAMPLES / "classifier", folder / "classifier")

"""A build of graphcore that reports faults of memory, undefined behaviour, and its coverage."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
WORK = ROOT / "build/fuzz"
PACKAGES = ROOT / "build/lib.sanitized"
COVERAGE = WORK / "coverage.so"
COMPILER = os.environ.get("CC", "gcc").split()
FLAGS = [
    "-O1",
    "-g1",
    "-DGRAPHCORE_SANITIZE",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize=null,vptr,object-size",  # AddressSanitizer sees these, and they slow the build
    "-fno-sanitize-recover=all",
    "-fsanitize-coverage=trace-pc",
    "--param=asan-instrumentation-with-call-threshold=200",
]
MEMORY_LIMIT_MB = 3072


def build() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [*COMPILER, "-O2", "-shared", "-fPIC", ROOT / "fuzz/coverage.c", "-o", COVERAGE], check=True
    )
    python_files = ["build_py", "--build-lib", str(PACKAGES)]
    modules = ["build_ext", "--build-lib", str(PACKAGES), "--build-temp", str(WORK / "objects")]
    subprocess.run(
        [sys.executable, "setup.py", "-q", *python_files, *modules],
        cwd=ROOT,
        env=os.environ | {"GRAPHCORE_OPTIMISE": " ".join(FLAGS)},
        check=True,
    )


def compiler_library(name: str) -> str:
    return subprocess.check_output([*COMPILER, f"-print-file-name={name}"], text=True).strip()


def environment() -> dict[str, str]:
    """In which `python -P` imports the sanitized build."""
    return os.environ | {
        "LD_PRELOAD": " ".join([*map(compiler_library, ["libasan.so", "libubsan.so"]), str(COVERAGE)]),
        "ASAN_OPTIONS": "detect_leaks=0:handle_abort=1:malloc_context_size=0:quarantine_size_mb=64"
        f":max_allocation_size_mb={MEMORY_LIMIT_MB}:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONMALLOC": "malloc",  # so that the ends of bytes objects are guarded too
        "PYTHONPATH": f"{PACKAGES}{os.pathsep}{ROOT}",
        "OPENBLAS_NUM_THREADS": "1",
    }


def is_running() -> bool:
    return str(COVERAGE) in os.environ.get("LD_PRELOAD", "")

"""Compiles each pyx/LAYER/NAME.pyx to graphcore._core.LAYER.NAME."""

import compileall
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("pyx")
DECLARATIONS = Path("build/include")
# Cython's own support code goes into this module. A copy in each of the others would swell the wheel.
SUPPORT = "graphcore._core.support"
JOBS = os.cpu_count() or 1

DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,
    "auto_pickle": False,
    "cdivision": True,
    "infer_types": True,
}
INCLUDE_FLAG = "/FI" if sys.platform == "win32" else "-include"  # Every module gets the header that it names.
if sys.platform == "win32":
    COMPILER_FLAGS, LINKER_FLAGS = ["/std:c++17"], []
else:
    # Only debuggers would read the tables for unwinding the stack, and they add a twentieth to the wheel.
    OPTIMISATION = os.environ.get("GRAPHCORE_OPTIMISE", "-O2 -g0 -fno-asynchronous-unwind-tables").split()
    COMPILER_FLAGS = ["-std=c++17", "-fno-exceptions", "-fwrapv", "-Wno-unused-function", *OPTIMISATION]
    COMPILER_FLAGS += ["-DCYTHON_COMPRESS_STRINGS=0"]  # The wheel compresses them better.
    COMPILER_FLAGS += ["-fno-plt"] if sys.platform == "linux" else []
    # Nothing here needs the C++ runtime, and loading it would slow every start. So would mapping each of
    # the many modules in four segments rather than two.
    LINKER_FLAGS = ["-Wl,--as-needed", "-Wl,-z,noseparate-code"] if sys.platform == "linux" else []


def mirror_declarations() -> None:
    """Cython finds a .pxd by its module's full name, so each is copied to that path."""
    mirror = DECLARATIONS / "graphcore/_core"
    for copy in mirror.rglob("*.pxd"):
        if not (SOURCES / copy.relative_to(mirror)).exists():
            copy.unlink()
    for source in SOURCES.rglob("*.pxd"):
        target = mirror / source.relative_to(SOURCES)
        if not target.exists() or target.read_bytes() != source.read_bytes():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)


def remove_orphans() -> None:
    """A family of rules is found by its file, so one whose source is gone must go too."""
    for folder in [Path("graphcore/_core"), *Path("build").glob("lib*/graphcore/_core")]:
        for built in [*folder.glob("*/**/*.so"), *folder.glob("*/**/*.pyd")]:
            if not (
                SOURCES / built.parent.relative_to(folder) / f"{built.name.partition('.')[0]}.pyx"
            ).exists():
                built.unlink()


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(["graphcore._core", *source.relative_to(SOURCES).with_suffix("").parts]),
        [str(source)],
        language="c++",
        include_dirs=[str(SOURCES)],
        depends=[str(header) for header in SOURCES.rglob("*.h")],
        extra_compile_args=[*COMPILER_FLAGS, INCLUDE_FLAG, "base/gil.h"],
        extra_link_args=LINKER_FLAGS,
    )


class BuildExtensions(build_ext):  # type: ignore[misc]
    def finalize_options(self) -> None:
        """An install through pip discards the options that `setup` is given, so they are set here."""
        self.parallel = JOBS
        if self.editable_mode:  # It would build in a folder of its own, and compile everything again.
            self.build_lib = f"build/lib.{sysconfig.get_platform()}-{sys.implementation.cache_tag}"
        super().finalize_options()

    def run(self) -> None:
        """An installed package comes with its bytecode, and starts much sooner for it. So does a checkout."""
        super().run()
        if self.inplace:
            compileall.compile_dir("graphcore", quiet=1)


def translated_extensions() -> list[Extension]:
    mirror_declarations()
    remove_orphans()
    modules = [extension(source) for source in sorted(SOURCES.rglob("*.pyx"))]
    support = Extension(
        SUPPORT, ["support.cpp"], extra_compile_args=COMPILER_FLAGS, extra_link_args=LINKER_FLAGS
    )
    extensions: list[Extension] = cythonize(
        [*modules, support],
        include_path=[str(DECLARATIONS)],
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SUPPORT,
        shared_utility_features_disabled=["MemoryView"],  # It is not used, and would slow every start.
        nthreads=JOBS,
    )
    return extensions


if __name__ == "__main__":
    only_lists_files = sys.argv[1:2] in (["egg_info"], ["sdist"])  # Translating would take minutes.
    setup(
        ext_modules=[] if only_lists_files else translated_extensions(),
        cmdclass={"build_ext": BuildExtensions},
    )

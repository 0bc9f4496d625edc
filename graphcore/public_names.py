"""Imports public names on first use, and serves TensorFlow's module paths, such as `graphcore.io.gfile`."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# Maps each path under `graphcore` to its module in `compat`. None is a package of other paths only.
PATHS = {
    "contrib": None,
    "contrib.framework": "contrib_framework",
    "contrib.framework.python": None,
    "contrib.framework.python.framework": None,
    "contrib.framework.python.framework.graph_util": "contrib_framework",
    "gfile": "gfile",
    "graph_util": "graph_util",
    "io": "io",
    "io.gfile": "io_gfile",
    "logging": "logging",
    "raw_ops": "raw_ops",
    "train": "train",
}
_OWN_MODULES = ("compat", "dtypes", "errors", "experimental", "messages", "transforms")
SUBMODULES = (*_OWN_MODULES, *(path for path in PATHS if "." not in path))
_V1 = "graphcore.compat.v1."


def imported(module: str) -> ModuleType:
    __import__(module)
    return sys.modules[module]


def module_getattr(module: str) -> Callable[[str], object]:
    """Makes a module's `__getattr__`, which imports the paths under it and explains any other name."""

    def find(name: str) -> object:
        if f"{module}.{name}".removeprefix("graphcore.") in PATHS:
            return imported(f"{module}.{name}")
        raise AttributeError(
            f"{module} has no {name!r}. graphcore opens, checks, merges and edits TensorFlow graphs; "
            "it does not build, train or run models. To add a single op to a graph, use raw_ops."
        )

    return find


def lazy_names(module: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Makes the `__getattr__` and `__dir__` of a module that offers the names which its stub imports."""
    namespace = vars(sys.modules[module])
    homes: dict[str, str] = {}

    def names() -> list[str]:
        if not homes:
            homes.update(_imports_in(os.path.splitext(namespace["__file__"])[0] + ".pyi"))
        return sorted(homes)

    def find(name: str) -> object:
        if name == "__all__":
            return names()
        if module == "graphcore" and name in SUBMODULES:
            return imported(f"graphcore.{name}")
        if name not in names():
            return module_getattr(module)(name)
        home = homes[name]
        namespace[name] = imported(f"{module}.{name}") if home == module else getattr(imported(home), name)
        return namespace[name]

    return find, names


def _imports_in(stub: str) -> dict[str, str]:
    """Maps each name that a stub imports to its module. Importing `ast` to read it would be slow."""
    homes: dict[str, str] = {}
    with open(stub, encoding="utf-8") as stream:
        for statement in stream.read().replace("(\n", "").splitlines():
            match statement.split():
                case ["from", home, "import", name, *_]:
                    homes |= dict.fromkeys(imported(home).__all__ if name == "*" else [name], home)
    return homes


class _PathImporter:
    """Imports the paths of the table, and `graphcore.compat.v1.io` as the very module `graphcore.io`."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        module = None
        if name.startswith(_V1) and name.removeprefix(_V1).partition(".")[0] in SUBMODULES:
            module = imported(name.replace(_V1, "graphcore.", 1))
        elif not name.startswith("graphcore.") or name.removeprefix("graphcore.") not in PATHS:
            return None
        elif home := PATHS[name.removeprefix("graphcore.")]:
            module = imported(f"graphcore.compat.{home}")
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, blank: ModuleType) -> None:
        assert blank.__spec__ is not None
        module = blank.__spec__.loader_state or blank
        if not blank.__name__.startswith(_V1):
            vars(module).setdefault("__path__", [])  # Python looks for submodules only in a package.
            vars(module).setdefault("__getattr__", module_getattr(blank.__name__))
        sys.modules[blank.__name__] = module


# It goes ahead of the usual finder, which would run a nested module a second time under its longer name.
sys.meta_path.insert(0, _PathImporter())

"""Open, check, merge and edit TensorFlow graphs, and infer their shapes, without TensorFlow.

Names are imported on first use, so that opening a model pays for neither numpy nor protobuf.
`__init__.pyi` lists them for type checkers.
"""

import sys

__version__ = "0.1.0"

_SUBMODULES = ("dtypes", "errors", "transforms")
_NAMES_BY_MODULE = {
    "_core.views.dimension": "Dimension",
    "_core.views.dtype": "DType",
    "_core.views.elements": "Operation Tensor",
    "_core.views.tensor_shape": "TensorShape",
    "checkpoints": "read_checkpoint",
    "compat.importing": "import_graph_def",
    "default_graph": "get_default_graph reset_default_graph",
    "devices": "DeviceSpec",
    "files.reading": "read_graph_def",
    "graph": "Graph",
    "importing": "ImportGraphDefOptions ImportGraphDefResults copy_graph",
    "loading": "load",
    "messages": "AttrValue GraphDef MetaGraphDef NodeDef OpDef",
    "tensors": "make_ndarray make_tensor_proto",
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
__all__ = [*_SUBMODULES, *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES and name not in _SUBMODULES:
        raise AttributeError(
            f"graphcore has no {name!r}. It opens, checks, merges and edits TensorFlow graphs; "
            "it does not build, train or run models."
        )
    module = f"{__name__}.{_HOMES.get(name, name)}"
    __import__(module)
    globals()[name] = getattr(sys.modules[module], name) if name in _HOMES else sys.modules[module]
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)

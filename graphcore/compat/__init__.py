"""`tf.compat`. The modules of this package hold what exists only to match TensorFlow's Python names."""

from graphcore.absent_names import not_offered
from graphcore.compat.strings import as_bytes, as_str, as_str_any, as_text, path_to_str

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from graphcore.compat import v1
    from graphcore.compat.shapes import dimension_at_index, dimension_value
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in __all__:
            return not_offered(__name__)(name)
        v1 = import_module("graphcore.compat.v1")
        return v1 if name == "v1" else getattr(v1, name)


__all__ = [
    "as_bytes",
    "as_str",
    "as_str_any",
    "as_text",
    "bytes_or_text_types",
    "dimension_at_index",
    "dimension_value",
    "path_to_str",
    "v1",
]

bytes_or_text_types = (bytes, str)

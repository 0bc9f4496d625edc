"""`tf.compat`. The modules of this package hold what exists only to match TensorFlow's Python names."""

from graphcore.compat.paths import imported, module_getattr

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from graphcore.compat import v1
    from graphcore.compat.shapes import dimension_at_index, dimension_value
    from graphcore.compat.strings import as_bytes, as_str, as_str_any, as_text, path_to_str
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            return module_getattr(__name__)(name)
        if name == "v1":
            return imported(f"{__name__}.v1")
        return getattr(imported(f"{__name__}.{'shapes' if 'dimension' in name else 'strings'}"), name)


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

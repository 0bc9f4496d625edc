"""Choices between the behaviours of TensorFlow 1 and 2. Only that of shapes matters here."""

from graphcore._core.views.tensor_shape import show_dimensions


def disable_v2_tensorshape() -> None:
    """From now on, in the whole process, `shape[0]` is a Dimension rather than an int or None."""
    show_dimensions(True)


def enable_v2_tensorshape() -> None:
    show_dimensions(False)


def executing_eagerly() -> bool:
    """False: every op goes into a graph."""
    return False


def _no_effect() -> None:
    """Has no effect: graphcore has no eager mode, variables or control flow functions."""


disable_v2_behavior = disable_v2_tensorshape
executing_eagerly_outside_functions = executing_eagerly
disable_eager_execution = disable_tensor_equality = _no_effect
disable_control_flow_v2 = enable_control_flow_v2 = _no_effect
disable_resource_variables = enable_resource_variables = _no_effect

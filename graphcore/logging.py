"""`tf.logging`, over the standard logger named "graphcore". graphcore itself logs nothing."""

import logging
from logging import DEBUG, ERROR, FATAL, INFO, WARN
from typing import TYPE_CHECKING

from graphcore.absent_names import not_offered

__all__ = [
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "WARN",
    "debug",
    "error",
    "fatal",
    "get_verbosity",
    "info",
    "log",
    "set_verbosity",
    "warn",
    "warning",
]

_logger = logging.getLogger("graphcore")
if not _logger.hasHandlers():
    _logger.addHandler(logging.StreamHandler())

debug, info, error, fatal, log = _logger.debug, _logger.info, _logger.error, _logger.critical, _logger.log
warn = warning = _logger.warning
get_verbosity, set_verbosity = _logger.getEffectiveLevel, _logger.setLevel


def get_logger() -> logging.Logger:
    return _logger


if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = not_offered(__name__)

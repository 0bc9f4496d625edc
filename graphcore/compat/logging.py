"""`tf.logging`, over the standard logger named "graphcore". graphcore itself logs nothing."""

import logging
import sys
from collections import Counter

__all__ = [
    *("DEBUG", "ERROR", "FATAL", "INFO", "WARN"),
    *("debug", "error", "fatal", "info", "warn", "warning"),
    *("flush", "get_logger", "get_verbosity", "set_verbosity"),
    *("log", "log_every_n", "log_first_n", "log_if", "vlog"),
]

DEBUG, INFO, WARN, ERROR, FATAL = logging.DEBUG, logging.INFO, logging.WARN, logging.ERROR, logging.FATAL

_logger = logging.getLogger("graphcore")
if not _logger.hasHandlers():
    _logger.addHandler(logging.StreamHandler())

debug, info, error, fatal, log = _logger.debug, _logger.info, _logger.error, _logger.critical, _logger.log
warn = warning = _logger.warning
vlog = log
_times_logged: Counter[tuple[str, int]] = Counter()
get_verbosity, set_verbosity = _logger.getEffectiveLevel, _logger.setLevel


def get_logger() -> logging.Logger:
    return _logger


def log_if(level: int, msg: str, condition: object, *args: object) -> None:
    if condition:
        log(level, msg, *args)


def log_every_n(level: int, msg: str, n: int, *args: object) -> None:
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: str, n: int, *args: object) -> None:
    log_if(level, msg, _earlier_calls() < n, *args)


def _earlier_calls() -> int:
    """Counts by the script's line, since the message may differ each time."""
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _times_logged[line] += 1
    return _times_logged[line] - 1


def flush() -> None:
    for handler in _logger.handlers:
        handler.flush()

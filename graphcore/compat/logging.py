"""`tf.logging`, over the standard logger named "graphcore". graphcore itself logs nothing."""

import logging

DEBUG, INFO, WARN, ERROR, FATAL = logging.DEBUG, logging.INFO, logging.WARN, logging.ERROR, logging.FATAL

_logger = logging.getLogger("graphcore")
if not _logger.hasHandlers():
    _logger.addHandler(logging.StreamHandler())

debug, info, error, fatal, log = _logger.debug, _logger.info, _logger.error, _logger.critical, _logger.log
warn = warning = _logger.warning
get_verbosity, set_verbosity = _logger.getEffectiveLevel, _logger.setLevel


def get_logger() -> logging.Logger:
    return _logger

"""Lets a process that is told to stop remove its temporary files first."""

import _signal  # type: ignore[import-not-found]  # The enums of `signal` cost more than a short write.
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from graphcore._core.base.faults import has_default_action

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Stopped(BaseException):
    """Unwinds the stack, as KeyboardInterrupt does."""


@contextmanager
def unwinding_on_stop() -> Iterator[None]:
    """The process still dies of the signal, so that its parent sees the usual status."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        if not received:  # A second signal must not cut the cleaning short.
            received.append(number)
            raise _Stopped

    # A signal that is ignored, as under nohup, or that the program handles, is left alone.
    is_main_thread = threading.current_thread() is threading.main_thread()
    handled = [number for number in _STOP_SIGNALS if is_main_thread and has_default_action(number)]
    try:
        for number in handled:
            _signal.signal(number, stop)
        yield
    finally:
        try:
            _restore(handled)
        finally:
            if received:
                _restore(handled)  # The signal may have cut the first attempt short.
                signal.raise_signal(received[0])
                raise SystemExit(128 + received[0])  # A container's first process is immune to the signal.


def _restore(numbers: list[int]) -> None:
    for number in numbers:
        _signal.signal(number, _signal.SIG_DFL)

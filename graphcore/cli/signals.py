"""Lets a command that is told to stop remove its temporary files first."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Stopped(BaseException):
    """Unwinds the stack, as KeyboardInterrupt does."""


@contextmanager
def unwinding_on_stop() -> Iterator[None]:
    """The process still dies of the signal, so that its parent sees the usual status."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        if not received:  # a second signal must not cut the cleaning short
            received.append(number)
            raise _Stopped

    # A signal that is ignored, as under nohup, stays ignored.
    handled = [number for number in _STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in handled:
            signal.signal(number, stop)
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
            raise SystemExit(128 + received[0])  # a container's first process is immune to the signal

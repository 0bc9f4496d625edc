"""Shows long work on a terminal. In a pipe or a file it does nothing.

Parsing and most passes hold the GIL for as long as they run, so where it can, a child process draws the bar.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from graphcore.progress import listeners
from graphcore.wording import printable

_PATIENCE = 0.7  # seconds before the bar appears
_PAUSE = 0.05  # the fewest seconds between two reports on one loop
_ERASE_LINE = "\r\x1b[2K"


class Work:
    """Long work in a known number of steps. A loop that reports its progress fills the step that it is in."""

    def __init__(self, steps: int, pipe: int | None) -> None:
        self._steps, self._pipe = steps, pipe
        self._done, self._doing, self._reported = -1, "", 0.0

    def step(self, doing: str) -> None:
        self._done, self._doing = self._done + 1, doing
        self._send(doing, 0)

    def _advance(self, doing: str, done: int, total: int) -> None:
        if time.monotonic() - self._reported > _PAUSE and done < total:
            self._reported = time.monotonic()
            self._send(f"{doing}: {done:,} of {total:,}", done / total)
        elif done == total and self._reported:
            self._send(self._doing, 0)

    def _send(self, doing: str, part: float) -> None:
        if self._pipe is not None:
            with suppress(OSError):  # The work goes on if the bar has gone.
                os.write(self._pipe, f"{(self._done + part) / self._steps} {printable(doing)}\n".encode())


@contextmanager
def working(doing: str, steps: int = 1) -> Iterator[Work]:
    if not sys.stderr.isatty() or listeners or os.environ.get("TERM") == "dumb":
        yield Work(steps, None)
        return
    pipe, wait = _start_display()
    work = Work(steps, pipe)
    listeners.append(work._advance)
    try:
        work.step(doing)
        yield work
    finally:
        listeners.remove(work._advance)
        os.close(pipe)
        wait()


def erase_bar() -> None:
    """Clears the line for a message. The bar is drawn again below it."""
    if listeners:
        sys.stderr.write(_ERASE_LINE)


def _start_display() -> tuple[int, Callable[[], object]]:
    """Returns a pipe for reports, and a function that waits for the bar to go once the pipe is closed."""
    reports, pipe = os.pipe()
    child = None
    if sys.platform == "linux" and threading.active_count() == 1:
        with suppress(OSError):
            child = os.fork()
    if child is None:
        thread = threading.Thread(target=_display, args=(reports,), daemon=True)
        thread.start()
        return pipe, thread.join
    if child == 0:
        try:
            os.close(pipe)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)  # It ends with the pipe, however its parent does.
            _display(reports)
        finally:
            os._exit(0)
    os.close(reports)
    return pipe, lambda: os.waitpid(child, 0)


def _display(reports: int) -> None:
    latest, finished, started = ["0 "], threading.Event(), time.monotonic()

    def listen() -> None:
        with open(reports, encoding="utf-8") as lines:
            for line in lines:
                latest[0] = line.removesuffix("\n")
        finished.set()

    threading.Thread(target=listen, daemon=True).start()
    if finished.wait(_PATIENCE):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[time]}")
    options = {"transient": True, "auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    with Progress(*columns, console=Console(stderr=True), **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task("", total=None, time="", visible=False)
        while True:
            share, _, doing = latest[0].partition(" ")
            # A bar without a total pulses, which shows more life than an empty one.
            bar.tasks[0].total = 1 if float(share) > 0 else None
            seconds = f"{time.monotonic() - started:.0f} s"
            bar.update(
                task, description=doing, completed=float(share), time=seconds, visible=True, refresh=True
            )
            if finished.wait(0.1):
                return

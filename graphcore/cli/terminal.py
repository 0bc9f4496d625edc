"""All that the commands print. Text from a graph is never read as markup, and cannot steer the terminal."""

import math
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import TypeAlias

import click

from graphcore.cli.progress_bar import Work as Work
from graphcore.cli.progress_bar import erase_bar
from graphcore.cli.progress_bar import working as working
from graphcore.wording import printable

Piece: TypeAlias = tuple[str, str]  # text, and a style in rich's words

_WIDEST_COLUMN = 72  # a longer cell pushes only its own row along
_LONGEST_COMPLAINT = 700
_LONG_TABLE = 200_000  # rows that may take long enough for a progress bar


class Page:
    """Lines that are coloured on a terminal, and plain text anywhere else."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._is_coloured = sys.stdout.isatty()

    def _styled(self, text: str, style: str) -> str:
        return _codes(style).replace("@", text) if self._is_coloured and style and text else text

    def line(self, *pieces: str | Piece) -> None:
        styled = ((piece, "") if isinstance(piece, str) else piece for piece in pieces)
        self._lines.append("".join(self._styled(printable(text), style) for text, style in styled))

    def heading(self, title: str, remark: str = "", style: str = "bold") -> None:
        if self._lines:
            self.line()
        self.line((title, style), (f"  {remark}" if remark else "", "dim"))

    def table(self, rows: Sequence[Sequence[str]], styles: Sequence[str], indent: str = "  ") -> None:
        """Names are never cut or folded, so that they can be copied."""
        self.columns(list(zip(*rows, strict=True)), styles, indent)

    def columns(self, columns: Sequence[Sequence[str]], styles: Sequence[str], indent: str = "  ") -> None:
        """Adds a table. It works on whole columns, since a listing can have millions of rows."""
        is_long = bool(columns) and len(columns[0]) > _LONG_TABLE
        with working("Laying out the table") if is_long else nullcontext():
            self._add_columns(columns, styles, indent)

    def _add_columns(self, columns: Sequence[Sequence[str]], styles: Sequence[str], indent: str) -> None:
        shown, fields = [], []
        for column, style in zip(columns, styles, strict=False):
            cells = column if "".join(column).isprintable() else list(map(printable, column))
            width = max((length for length in set(map(len, cells)) if length <= _WIDEST_COLUMN), default=0)
            if any(cells):
                shown.append(cells)
                fields.append(self._styled(f"%-{width}s", style))
        template = indent + "  ".join(fields)
        self._lines += map(str.rstrip, map(template.__mod__, zip(*shown, strict=True)))

    def wrapped(self, items: Sequence[str]) -> None:
        """Adds a list with commas, on as many lines as it needs."""
        width = min(os.get_terminal_size().columns or 80, 100) if sys.stdout.isatty() else 100
        text = ""
        for index, item in enumerate(items):
            if text and len(text) + len(item) + 3 > width:
                self.line(" " + text)
                text = ""
            text += f" {item}{',' * (index + 1 < len(items))}"
        if text:
            self.line(" " + text)

    def show(self) -> None:
        emit("\n".join([*self._lines, ""]))


@cache
def _codes(style: str) -> str:
    """Gives "@" between the codes that this terminal has for a style."""
    from rich.console import Console

    console = Console()
    with console.capture() as captured:
        console.print("@", style=style, end="")
    return captured.get()


def drawable(bar: str) -> str:
    """Gives a bar of block characters in a form that the output's encoding has."""
    return bar if (sys.stdout.encoding or "").lower().startswith("utf") else "#" * bar.count("█")


def emit(text: str, err: bool = False) -> None:
    """A reader that has gone away is no error, and leaves the exit status as it would have been."""
    stream = sys.stderr if err else sys.stdout
    try:
        stream.write(text)
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def emit_json(report: object) -> None:
    import json

    with working("Writing JSON"):
        text = json.dumps(_plain(report), indent=2, default=str)
    emit(text + "\n")


def emit_json_rows(key: str, fields: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a long list with a row on each line, since indenting would take Python's slow encoder."""
    import json

    text = json.dumps([dict(zip(fields, row, strict=True)) for row in rows], default=str)
    start = f'{{"{fields[0]}": '  # Within a string, its quotes would be escaped.
    lines = text[1:-1].replace(f", {start}", f",\n  {start}")
    emit(f'{{"{key}": [\n  {lines}\n]}}\n')


def _plain(value: object) -> object:
    """Makes dicts of named tuples, and text of the floats that JSON lacks."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def complain(level: str, *lines: str) -> None:
    """A line break within one of the lines is shown as an escape, since it may come from a name."""
    half = _LONGEST_COMPLAINT // 2
    short = (line if len(line) <= 2 * half else f"{line[:half]} ... {line[-half:]}" for line in lines)
    message = "\n".join(map(printable, short))
    colour = None if os.environ.get("NO_COLOR") else "red" if level == "error" else "yellow"
    title = click.style(f"{level}:", fg=colour, bold=True) if sys.stderr.isatty() else f"{level}:"
    erase_bar()
    emit(f"{title} {message}\n", err=True)


def warn(message: str) -> None:
    complain("warning", message)

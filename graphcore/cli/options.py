"""The options that several commands share, and the small languages of their values."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import click

from graphcore.files.sources import ChosenFunction

Command = TypeVar("Command", bound=Callable[..., object])
Tags: TypeAlias = list[str] | ChosenFunction | None  # The decorator `tags` gives this.
Sizes: TypeAlias = list[int | str | None]


def _note(context: click.Context, option: click.Parameter, given: object) -> None:
    """Keeps an option's value for `_tags`. The option must be eager, so that click handles it first."""
    context.meta[f"graphcore.{option.name}"] = given


def _tags(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Tags:
    """An empty value picks the meta graph that has no tags."""
    chosen = [tag.strip() for text in given for tag in text.split(",") if tag.strip()] if given else None
    function, training = context.meta.get("graphcore.function"), context.meta.get("graphcore.training")
    if function is None and training:
        raise click.UsageError("--training needs --function.")
    return chosen if function is None else ChosenFunction(function, bool(training), chosen)


def _out(context: click.Context, option: click.Parameter, given: str | None) -> str | None:
    if given in ("", "-"):
        raise click.BadParameter("give the name of a file.")
    return given


file = click.argument("file", type=click.Path(readable=False))
as_json = click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
show_all = click.option("--all", "show_all", is_flag=True, help="Print long lists in full.")


def tags(command: Command) -> Command:
    """Adds the options that pick a graph within a file. The command gets them all as its `tags`."""
    noted: dict[str, Any] = {"is_eager": True, "expose_value": False, "callback": _note}
    command = click.option(
        "--training", is_flag=True, help="Take the function as it was traced for training.", **noted
    )(command)
    command = click.option(
        "--function", metavar="NAME", help="A function of a SavedModel to make the signature.", **noted
    )(command)
    return click.option(
        "--tags",
        metavar="TAG,...",
        multiple=True,
        callback=_tags,
        help="Which of a SavedModel's meta graphs to read.  [default: serve]",
    )(command)


def out(description: str, required: bool = True) -> Callable[[Command], Command]:
    path = click.Path(readable=False)
    return click.option(
        "-o", "--out", metavar="OUT", type=path, required=required, callback=_out, help=description
    )


def repeated(flag: str, name: str, metavar: str, description: str) -> Callable[[Command], Command]:
    return click.option(flag, name, metavar=metavar, multiple=True, help=f"{description} May be repeated.")


input_shapes = repeated(
    "--input", "inputs", "NAME=SHAPE", "The shape of a tensor: numbers, names and ?, with commas between."
)


def assignments(texts: tuple[str, ...], example: str, needs_value: bool = True) -> dict[str, str | None]:
    """Parses options of the form NAME=VALUE."""
    found: dict[str, str | None] = {}
    for text in texts:
        name, has_value, value = text.partition("=")
        if not name or (needs_value and not has_value):
            raise click.UsageError(f"Cannot read {text!r}. Write it as in: {example}")
        if name in found:
            raise click.UsageError(f"{name!r} is given twice.")
        found[name] = value if has_value else None
    return found


def shapes(texts: tuple[str, ...], example: str) -> dict[str, Sizes]:
    return {name: sizes(text or "") for name, text in assignments(texts, example).items()}


def sizes(text: str) -> Sizes:
    """Parses "batch,128", "[?, 128]" or "(None, 128)". An empty text is a scalar."""
    inner = text.strip().strip("[]()").strip().removesuffix(",")
    return [_size(part.strip(), text) for part in inner.split(",")] if inner else []


def _size(part: str, text: str) -> int | str | None:
    if part in ("?", "-1", "None"):
        return None
    if part.isascii() and part.isdigit():
        return int(part)
    if part.isidentifier():
        return part
    raise click.UsageError(
        f"In the shape {text!r}, {part!r} is no size. Write numbers, names or ?, as in: batch,128"
    )

"""The `graphcore` command. Each subcommand is a thin layer over a public function."""

import gc
import io
import os
import sys
import warnings
from typing import NoReturn

import click

import graphcore
from graphcore.cli import terminal
from graphcore.cli.comparing import check, diff
from graphcore.cli.converting import convert
from graphcore.cli.costing import cost
from graphcore.cli.describing import shapes, summary
from graphcore.cli.drawing import draw
from graphcore.cli.editing import cut, freeze, optimize
from graphcore.cli.running import Program, run
from graphcore.files.signals import unwinding_on_stop

ERROR, INTERRUPTED = 2, 130
_OBJECTS_PER_COLLECTION = 1_000_000  # A long listing makes many objects, and none of them is garbage.
# What the library's messages advise, in the command line's words.
_OPTIONS = {
    "fix_inputs": "--fix NAME=VALUE",
    "resize_inputs": "--resize NAME=SHAPE",
    "inline_functions": "--inline",
    "keep_variables": "--keep-variables",
    "export_saved_model": "-o NEW_FOLDER/",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or ctx.resilient_parsing:
            return self.commands.get(cmd_name)
        if os.path.exists(cmd_name):
            ctx.fail(f"A command must come before the file, as in: graphcore summary {cmd_name}")
        from graphcore.suggestions import suggestion

        ctx.fail(f"There is no command {cmd_name!r}.{suggestion(cmd_name, self.commands)}")

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, EOFError) as error:  # click would exit silently, with 1 or as for Ctrl-C.
            raise ValueError(_about_file(error) if isinstance(error, OSError) else str(error)) from error


@click.group(
    cls=_Commands,
    commands=[summary, shapes, cost, check, cut, freeze, optimize, convert, diff, draw, run],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    invoke_without_command=True,
    subcommand_metavar="COMMAND [ARGS]...",
)
@click.version_option(graphcore.__version__, message="graphcore %(version)s")
@click.pass_context
def commands(context: click.Context) -> None:
    """Look into TensorFlow graphs, and edit them, without TensorFlow.

    A FILE is a GraphDef, MetaGraphDef or SavedModel, binary or text, gzipped or not; a SavedModel's folder;
    a checkpoint prefix; a TensorBoard event file or its folder; or a TensorFlow.js graph model. The exit
    status is 0 for success, 1 when check or diff finds something, and 2 for an error.

    \b
    Examples:
      graphcore summary model.pb
      graphcore freeze saved_model/ -o frozen.pb
      graphcore draw frozen.pb -o model.svg
    """
    if context.invoked_subcommand is None:
        terminal.emit(f"{context.get_help()}\n")


def main() -> NoReturn:
    if sys.argv[1:2] != ["run"]:  # A script keeps Python's own streams and warnings.
        sys.stdout, sys.stderr = (stream or io.StringIO() for stream in (sys.stdout, sys.stderr))  # if closed
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        warnings.showwarning = lambda message, *_, **__: terminal.warn(str(message))
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        with unwinding_on_stop():
            # On Windows click would otherwise replace a pattern such as "*" by the names of files.
            status = commands.main(prog_name="graphcore", standalone_mode=False, windows_expand_args=False)
    except click.Abort:
        status = INTERRUPTED
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "graphcore"
        status = _refuse(error.format_message(), f"See `{command} --help`.")
    except OSError as error:
        status = _refuse(_about_file(error))
    except graphcore.errors.OpError as error:
        is_about_node = ": node " in error.message
        status = _refuse(error.message, "`graphcore check` lists every fault." if is_about_node else "")
    except ValueError as error:
        spellings = [f"{name} is {option}" for name, option in _OPTIONS.items() if name in str(error)]
        status = _refuse(_lines_of(error), f"Here, {' and '.join(spellings)}." if spellings else "")
    except MemoryError:
        status = _refuse("There is not enough memory for this graph.")
    except Exception as error:  # Python's own status for this, 1, would read as a finding
        if sys.flags.dev_mode:
            raise
        status = _refuse(f"{type(error).__name__}: {error}", "PYTHONDEVMODE=1 shows where this arose.")
    sys.exit(status.run() if isinstance(status, Program) else status)


def _lines_of(error: ValueError) -> list[str]:
    """Our messages have several lines only as lists: a heading that ends with a colon, and indented items.

    In any other message a line break comes from a name.
    """
    heading, *rest = str(error).split("\n")
    is_list = heading.endswith(":") and rest and all(line.startswith("  ") for line in rest[:-1] or rest)
    return [heading, *rest] if is_list else [str(error)]


def _refuse(reason: str | list[str], advice: str = "") -> int:
    terminal.complain("error", *([reason] if isinstance(reason, str) else reason))
    if advice:
        terminal.emit(f"{advice}\n", err=True)
    return ERROR


def _about_file(error: OSError) -> str:
    if not isinstance(error.filename, str):
        return str(error.strerror or error)
    message = f"{error.filename}: {error.strerror}."
    folder, name = os.path.split(error.filename.rstrip(os.sep))
    if isinstance(error, FileNotFoundError) and os.path.isdir(folder or os.curdir):
        from graphcore.suggestions import nearest_names

        for nearest in nearest_names(name, os.listdir(folder or os.curdir), 1):
            message += f" Did you mean {os.path.join(folder, nearest)}?"
    return message

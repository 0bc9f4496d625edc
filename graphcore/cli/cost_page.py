"""Prints what a model costs."""

from collections.abc import Iterator, Mapping

from graphcore.cli import terminal
from graphcore.cli.terminal import Page
from graphcore.reports.costs import Cost, Share
from graphcore.reports.open_sizes import sample_sizes, sizes_text, value_at
from graphcore.symbolic_shapes import Shape, Size
from graphcore.wording import counted, rounded, shape_text, size_text, without_calls

_LONGEST_TOTAL, _LONGEST_SHARE = 200, 44  # A longer formula is shown by its value.
_MOST_SCOPES, _MOST_UNCOUNTED, _MOST_LEVELS = 24, 6, 32
_MOST_OF_IT = 0.9
_BAR_WIDTH = 20
_EIGHTHS = " ▏▎▍▌▋▊▉"


def show_cost(file: str, found: Cost, sizes: dict[str, int], depth: int, show_all: bool) -> None:
    page = Page()
    page.line((file, "bold"), f"  signature {found.signature}" if found.signature else "")
    page.table([[name, shape_text(shape)] for name, shape in found.inputs.items()], ("cyan", ""))
    _totals(page, found, sizes, show_all)
    _left_out(page, found, show_all)
    _Tree(found, sizes, depth, show_all).show(page)
    page.show()


def cost_line(macs: Size, inputs: Mapping[str, Shape], is_partial: bool) -> str:
    """Says in one line of `summary` what a call costs."""
    start, sizes = "at least " * is_partial, sample_sizes(inputs)
    if isinstance(macs, int) or len(str(macs)) > 2 * _LONGEST_SHARE:
        where = "" if isinstance(macs, int) else f" {sizes_text(sizes)}"
        return f"{start}{rounded(value_at(macs, sizes))} multiply-adds{where}"
    return f"{start}{macs} multiply-adds"


def _totals(page: Page, found: Cost, sizes: dict[str, int], show_all: bool) -> None:
    page.heading("Totals", sizes_text(sizes))
    rows = []
    for title, size, shown in (
        ("multiply-adds", found.macs, rounded),
        ("flops", found.flops, rounded),
        ("parameters", found.parameters, rounded),
        ("peak memory", found.peak_bytes, size_text),
    ):
        exact = f"{size:,}" if isinstance(size, int) else str(size)
        if len(exact) > _LONGEST_TOTAL and not show_all:
            exact = "a long formula; --all prints it"
        short = shown(value_at(size, sizes))
        rows.append([title, short, "" if exact == short.removesuffix(" bytes") else exact])
    page.table(rows, ("", "bold", "green"))


def _left_out(page: Page, found: Cost, show_all: bool) -> None:
    if found.uncounted:
        remark = f"the totals leave out {counted(len(found.uncounted), 'node')}"
        page.heading("Not counted", remark, "bold yellow")
        listed = list(found.uncounted.items())[: None if show_all else _MOST_UNCOUNTED]
        page.table(listed, ("cyan", ""))
        if len(listed) < len(found.uncounted):
            page.line((f"  and {len(found.uncounted) - len(listed):,} more; --all lists them", "dim"))
        if any("not fully known" in reason for reason in found.uncounted.values()):
            page.line(("  --input NAME=SHAPE gives the shape of any tensor outside functions.", "dim"))
    if found.unsized:
        nodes = counted(len(found.unsized), "node")
        page.line((f"  The peak leaves out {nodes} whose output has no known size.", "yellow"))


class _Tree:
    """A scope that holds nearly all of the cost is opened without using up a level."""

    def __init__(self, found: Cost, sizes: dict[str, int], depth: int, show_all: bool) -> None:
        self._found, self._sizes, self._depth, self._show_all = found, sizes, depth, show_all
        self._metric = "macs" if value_at(found.macs, sizes) else "flops"
        self._whole = value_at(getattr(found, self._metric), sizes)
        self._levels: list[dict[str, dict[str, Share]]] = []  # Each has the scopes by their parents.

    def _children(self, parent: str, level: int) -> dict[str, Share]:
        if level == len(self._levels):
            self._levels.append({})
            for name, share in self._found.scopes(level + 1).items():
                if without_calls(name).count("/") == level:  # Any other is a node of an outer level.
                    outer = name.split("/")[:-1]
                    while outer and not without_calls(f"{outer[-1]}/"):  # A call is no level of its own.
                        outer.pop()
                    self._levels[level].setdefault("/".join(outer), {})[name] = share
        return self._levels[level].get(parent, {}) if level < _MOST_LEVELS else {}

    def _lines(self, parent: str, level: int, depth: int) -> Iterator[tuple[str, Share | None, int]]:
        """Recurses on the levels of scopes. It keeps the dearest scopes, in the order in which they run."""
        shares = self._children(parent, level)
        weights = {
            name: value_at(getattr(share, self._metric), self._sizes) for name, share in shares.items()
        }
        few = self._found.parameters / 100
        listed = [name for name in shares if self._show_all or weights[name] or shares[name].parameters > few]
        kept = set(
            sorted(listed, key=weights.__getitem__, reverse=True)[: None if self._show_all else _MOST_SCOPES]
        )
        for name in filter(kept.__contains__, listed):
            title = name.removeprefix(f"{parent}/") if parent else without_calls(name)
            left = depth - (weights[name] < _MOST_OF_IT * self._whole)
            inner = list(self._lines(name, level + 1, left)) if left else []
            yield title, shares[name], weights[name]
            if len(inner) > 1:
                yield from ((f"  {text}", share, weight) for text, share, weight in inner)
        if rest := [weights[name] for name in listed if name not in kept]:
            yield f"and {len(rest):,} more", None, sum(rest)

    def show(self, page: Page) -> None:
        if not self._whole:
            return
        what = "multiply-adds" if self._metric == "macs" else "flops"
        page.heading("Scopes", f"shares of the {what}")
        lines = list(self._lines("", 0, self._depth))
        formulas = [getattr(share, self._metric) if share else 0 for _, share, _ in lines]
        are_short = all(len(str(formula)) <= _LONGEST_SHARE for formula in formulas)
        rows = [["", "", "", what.rjust(13), "parameters", ""]]
        for (name, share, weight), formula in zip(lines, formulas, strict=True):
            eighths = round(8 * _BAR_WIDTH * weight / self._whole)
            bar = "█" * (eighths // 8) + _EIGHTHS[eighths % 8].strip()
            figures = rounded(weight).rjust(13), rounded(share.parameters).rjust(10) if share else ""
            text = str(formula) if are_short and not isinstance(formula, int) else ""
            rows.append([name, terminal.drawable(bar), f"{weight / self._whole:6.1%}", *figures, text])
        page.table(rows, ("cyan", "blue", "bold", "", "", "green"))

"""A picture of a graph, through Graphviz."""

import heapq
import os
from contextlib import suppress
from typing import NamedTuple

import graphviz

from graphcore._core.analysis.scope_tree import ScopeTree, edges_between, within_scope
from graphcore._core.views.elements import Operation, Tensor
from graphcore.files.atomic import atomic_writer
from graphcore.files.companions import require_not_input
from graphcore.graph import Graph
from graphcore.reports import op_groups
from graphcore.reports.node_roles import NodeRoles, union
from graphcore.reports.opening import Model, Tags, as_graph
from graphcore.reports.outputs import Outputs
from graphcore.suggestions import suggestion
from graphcore.transforms import inline_functions
from graphcore.wording import counted, printable, shape_text

_MARK = "Drawn by graphcore"
_PICTURE_FORMATS = ("svg", "png", "pdf", "jpg", "jpeg")
_DOT_FORMATS = ("dot", "gv")
_MOST_PINNED = 8  # inputs, or outputs, that get boxes of their own
_LONE_PER_ROW = 5
_LONGEST_LINE = 48
_FONT = {"fontname": "Helvetica", "fontsize": "11"}
_GRAPH_STYLE = _FONT | {"ranksep": "0.25", "nodesep": "0.3", "fontcolor": "#555555", "newrank": "true"}
_NODE_STYLE = _FONT | {"shape": "box", "style": "rounded,filled", "color": "#777777"}
_EDGE_STYLE = _FONT | {"fontsize": "9", "color": "#777777", "fontcolor": "#444444", "arrowsize": "0.7"}
_FILLS = {"input": "#d3ecd0", "output": "#fde0b8", "folded": "#d6e4f5", "node": "white", "outside": "#eeeeee"}


class Box(NamedTuple):
    members: int  # a set of nodes
    first: str  # the name of its node or scope
    last: str | None  # set for a run of several, which follow one another in the flow of data
    frames: tuple[str, ...]  # the opened scopes around it, outermost first


class _Fold(NamedTuple):
    entries: tuple[int, ...]
    frames: tuple[str, ...]


def fold(roles: NodeRoles, members: int, most_boxes: int) -> list[Box]:
    """Opens the largest scopes first, for as long as their contents fit."""
    tree = ScopeTree(roles.nodes, members)
    folds = _open(tree, _Fold((0,), ())) if members else []
    if len(folds) > most_boxes:
        folds = _in_runs(tree, folds, most_boxes)
    closed = [(-_size(tree, each), each) for each in folds]
    heapq.heapify(closed)
    settled: list[_Fold] = []
    while closed:
        # Scopes of one size are mostly copies of one layer, and look best opened all together or not at all.
        size, alike = closed[0][0], []
        while closed and closed[0][0] == size:
            alike.append(heapq.heappop(closed)[1])
        room = most_boxes - len(closed) - len(settled)
        inner = [part for each in alike for part in _open(tree, each)] if size < -1 else []
        if inner and len(inner) > room and len(alike) == 1 and -size > members.bit_count() // 2 and room > 3:
            settled += _in_runs(tree, inner, room)  # one box would hide most of the graph
        elif inner and len(inner) <= room:
            for part in inner:
                heapq.heappush(closed, (-_size(tree, part), part))
        else:
            settled += alike
    return [_box(tree, each) for each in settled]


def _size(tree: ScopeTree, part: _Fold) -> int:
    return sum(map(tree.size, part.entries))


def _open(tree: ScopeTree, part: _Fold) -> list[_Fold]:
    """Opens one level of scopes, and any further scopes that hold just one thing."""
    entries, name = list(part.entries), ""
    while len(entries) == 1 and (children := tree.children(entries[0])):
        entries, name = children, tree.name(entries[0])
    frames = (*part.frames, name) if name and len(entries) > 1 else part.frames
    return [_Fold((entry,), frames) for entry in entries]


def _in_runs(tree: ScopeTree, parts: list[_Fold], count: int) -> list[_Fold]:
    """Joins neighbours in the flow of data, so that the runs hold about as many nodes each."""
    total, passed = sum(_size(tree, part) for part in parts), 0
    runs: dict[int, list[int]] = {}
    for part in parts:
        size = _size(tree, part)
        runs.setdefault((2 * passed + size) * count // (2 * total), []).extend(part.entries)
        passed += size
    return [_Fold(tuple(run), parts[0].frames) for run in runs.values()]


def _box(tree: ScopeTree, part: _Fold) -> Box:
    entries = list(part.entries)
    while len(entries) == 1 and len(children := tree.children(entries[0])) == 1:
        entries = children
    last = tree.name(entries[-1]) if len(entries) > 1 else None
    return Box(tree.members(entries), tree.name(entries[0]), last, part.frames)


class Drawing(NamedTuple):
    dot: str
    path: str | None  # that was written: a .dot file if a picture was asked for and Graphviz is missing
    boxes: int
    nodes: int  # in the boxes
    hidden: int  # support nodes and constants that were left out


def draw(
    model: Model,
    path: str | os.PathLike[str] | None = None,
    *,
    scope: str | None = None,
    most_boxes: int = 40,
    everything: bool = False,
    inline: bool = True,
    tags: Tags = None,
) -> Drawing:
    """Draws a graph, or one name scope of it, with shapes on the edges and scopes folded to fit.

    The ending of `path` gives the format. Where the nodes do not all fit, only those on the way from the
    inputs to the outputs are drawn, unless `everything` is set. Calls give way to their functions' nodes,
    unless `inline` is off.
    """
    if most_boxes < 1:
        raise ValueError("A drawing needs at least one box.")
    graph = as_graph(model, tags)
    path = None if path is None else os.fsdecode(path)
    if path is not None:
        _format_of(path)
        _require_not_input(path, graph)
    if inline and graph._function_names():
        with suppress(ValueError):  # a recursive function stays a call
            graph = inline_functions(graph)
    roles = NodeRoles(graph)
    wanted = roles.nodes.everything if scope is None else _scope_members(roles, scope)
    found = Outputs(roles)
    outputs = [
        each for each in list(found.ranked(100))[:_MOST_PINNED] if roles.nodes_of([each]) & found.likeliest
    ]
    shown = wanted
    if not everything and wanted.bit_count() > most_boxes:
        shown = _essentials(roles, wanted, found.likeliest, most_boxes)
    highlights = {"input": roles.entry_nodes & shown, "output": roles.nodes_of(outputs) & shown}
    pinned = union(members for members in highlights.values() if members.bit_count() <= _MOST_PINNED)
    if shown.bit_count() <= most_boxes or pinned.bit_count() > most_boxes // 2:
        pinned = 0
    boxes = _lone_boxes(roles, pinned) + fold(roles, shown & ~pinned, most_boxes - pinned.bit_count())
    if scope is not None:
        neighbours = roles.nodes.sources(shown) | roles.nodes.readers(shown)
        highlights["outside"] = neighbours & ~wanted & roles.fed & ~roles.all_support
        boxes += _lone_boxes(roles, highlights["outside"])[: 2 * _MOST_PINNED]
    hidden = (wanted & ~shown).bit_count()
    dot = _dot(roles, boxes, highlights, outputs, hidden)
    written = None if path is None else _write(dot, path, graph)
    return Drawing(dot, written, len(boxes), shown.bit_count(), hidden)


def _format_of(path: str) -> str:
    ending = os.path.splitext(path)[1].lower().lstrip(".")
    if ending not in (*_PICTURE_FORMATS, *_DOT_FORMATS):
        raise ValueError(f"Cannot tell a format from the name {path}. End it with .svg, .png, .pdf or .dot.")
    return ending


def _scope_members(roles: NodeRoles, scope: str) -> int:
    scope = scope.rstrip("/")
    if members := within_scope(roles.nodes, scope):
        return members
    levels = scope.count("/") + 1
    splits = (name.split("/") for name in roles.graph._node_names())
    scopes = dict.fromkeys(
        "/".join(parts[:end]) for parts in splits for end in range(1, min(len(parts), levels + 3))
    )
    raise ValueError(f"The graph has no scope {scope!r}.{suggestion(scope, scopes)}")


def _essentials(roles: NodeRoles, wanted: int, outputs: int, most_boxes: int) -> int:
    """Picks the nodes to draw: the first of some ever wider sets that has more than two nodes."""
    needed = roles.nodes.upstream(outputs)
    working = roles.nodes.downstream(roles.entry_nodes) & ~roles.all_support
    by_shapes = roles.nodes.upstream(outputs & ~roles.fed, within=working & ~roles.fed)
    # Resource variables lie in scopes of their own, and their long edges would tear the picture apart.
    fits = (wanted & needed).bit_count() <= most_boxes and not needed & roles.of_ops(["VarHandleOp"])
    main_path = needed if fits else needed & roles.fed | by_shapes
    choices = (main_path, working, needed, ~roles.all_support)
    return next((wanted & members for members in choices if (wanted & members).bit_count() > 2), wanted)


def _lone_boxes(roles: NodeRoles, members: int) -> list[Box]:
    return [Box(roles.nodes.of([op]), op.name, None, ()) for op in roles.nodes.operations(members)]


def _text(*lines: str) -> str:
    """Returns a label in which no character means anything to Graphviz."""
    shortened = (line if len(line) <= _LONGEST_LINE else f"…{line[-_LONGEST_LINE:]}" for line in lines)
    escaped = (graphviz.escape(printable(line).replace("&", "&amp;")) for line in shortened)
    return str(graphviz.nohtml("\\n".join(escaped)))


def _dot(
    roles: NodeRoles,
    boxes: list[Box],
    highlights: dict[str, int],
    outputs: list[Tensor | Operation],
    hidden: int,
) -> str:
    picture = graphviz.Digraph(
        comment=_MARK, graph_attr=_GRAPH_STYLE, node_attr=_NODE_STYLE, edge_attr=_EDGE_STYLE
    )
    if hidden:
        picture.attr(label=f"Not drawn: {counted(hidden, 'node')} for weights, shapes, training or saving")
    rows = [(f"n{at}", box, _box_style(roles, box, highlights, outputs)) for at, box in enumerate(boxes)]
    _add_boxes(picture, rows, 0)
    edges = edges_between(roles.nodes, [box.members for box in boxes])
    for (start, end), tensors in sorted(edges.items()):
        if (boxes[start].members | boxes[end].members) & ~highlights.get("outside", 0):
            style = {"label": _shapes(tensors)} if tensors else {"style": "dashed"}
            picture.edge(f"n{start}", f"n{end}", **style)
    # Graphviz would put all the boxes without edges in one row.
    linked = {index for pair in edges for index in pair}
    lone = [index for index, box in enumerate(boxes) if index not in linked and not box.frames]
    for above, below in zip(lone, lone[_LONE_PER_ROW:], strict=False):
        picture.edge(f"n{above}", f"n{below}", style="invis")
    return str(picture.source)


def _add_boxes(picture: graphviz.Digraph, boxes: list[tuple[str, Box, dict[str, str]]], level: int) -> None:
    """Recurses on the nesting of scopes, which the scope tree bounds."""
    framed: dict[str, list[tuple[str, Box, dict[str, str]]]] = {}
    for row in boxes:
        if len(row[1].frames) == level:
            picture.node(row[0], **row[2])
        else:
            framed.setdefault(row[1].frames[level], []).append(row)
    for scope, rows in framed.items():
        with picture.subgraph(name=f"cluster_{rows[0][0]}_{level}") as frame:
            title = _within(scope, rows[0][1].frames[:level])
            frame.attr(label=_text(title), labeljust="l", style="rounded", color="#aab4c0")
            _add_boxes(frame, rows, level + 1)


def _within(name: str, frames: tuple[str, ...]) -> str:
    if frames and name == frames[-1]:
        return name.rpartition("/")[2]
    return name.removeprefix(f"{frames[-1]}/") if frames else name


def _box_style(
    roles: NodeRoles, box: Box, highlights: dict[str, int], outputs: list[Tensor | Operation]
) -> dict[str, str]:
    names = [_within(box.first, box.frames), *([f"… {_within(box.last, box.frames)}"] if box.last else [])]
    tooltip = _text(box.first).lstrip("…")
    if (size := box.members.bit_count()) > 1:
        lines = [*names, counted(size, "node"), *_main_ops(roles, box.members)]
        return {"label": _text(*lines), "fillcolor": _FILLS["folded"], "tooltip": tooltip}
    (op,) = roles.nodes.operations(box.members)
    role = next((role for role, members in highlights.items() if members & box.members), "node")
    ends = [each for each in op.outputs if role == "input" or each in outputs][:_MOST_PINNED]
    lines = [
        *dict.fromkeys([*names, op.type]),
        *(f"{each.dtype.base_dtype.name} {shape_text(each.shape._sizes)}" for each in ends),
    ]
    return {"label": _text(*lines), "fillcolor": _FILLS[role], "tooltip": tooltip}


def _main_ops(roles: NodeRoles, members: int) -> list[str]:
    """Returns the layers that a box is made of, or else its commonest ops."""
    counts = roles.nodes.count_ops(members)
    ranked = sorted(counts, key=lambda op: (not op_groups.is_layer(op), -counts[op]))[:2]
    return [", ".join(op if counts[op] == 1 else f"{counts[op]} {op}" for op in ranked)]


def _shapes(tensors: list[Tensor]) -> str:
    shapes = sorted(dict.fromkeys(each.shape._sizes for each in tensors), key=lambda shape: -len(shape or ()))
    return _text(*(f" {shape_text(shape)}" for shape in shapes[:2]), *[" …"] * (len(shapes) > 2))


def _write(dot: str, path: str, graph: Graph) -> str:
    content, ending = dot.encode(), _format_of(path)
    if ending in _PICTURE_FORMATS:
        try:
            content = graphviz.pipe("dot", ending, content, quiet=True)
        except graphviz.ExecutableNotFound:
            path = _spare_name(f"{os.path.splitext(path)[0]}.dot")
            _require_not_input(path, graph)
        except graphviz.CalledProcessError as error:
            reason = error.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise ValueError(f"Graphviz could not draw {path}: {reason}") from None
    with atomic_writer(path) as stream:
        stream.write(content)
    return path


def _require_not_input(path: str, graph: Graph) -> None:
    for source in graph._model.sources:
        require_not_input(path, source)


def _spare_name(path: str) -> str:
    """Nobody asked for this file, so it may replace only an earlier drawing."""
    if os.path.exists(path):
        with open(path, "rb") as stream:
            if _MARK.encode() not in stream.read(64):
                raise ValueError(
                    f"Graphviz's `dot` is not installed, and {path} is taken. Ask for another .dot file."
                )
    return path

"""Writes boxes and their edges in Graphviz's language."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import graphviz

from graphcore._core.views.elements import Tensor
from graphcore.reports import op_groups
from graphcore.reports.boxes import Box
from graphcore.reports.node_roles import NodeRoles
from graphcore.symbolic_shapes import Shape
from graphcore.wording import counted, printable, shape_text, without_calls

MARK = "Drawn by graphcore"
_MOST_ENDS = 8  # A box lists this many of its tensors.
_LONE_PER_ROW = 5
_LONGEST_LINE = 48
_FONT = {"fontname": "Helvetica", "fontsize": "11"}
_GRAPH_STYLE = _FONT | {"ranksep": "0.2", "nodesep": "0.3", "fontcolor": "#555555", "newrank": "true"}
_NODE_STYLE = _FONT | {"shape": "box", "style": "rounded,filled", "color": "#777777", "height": "0.3"}
_EDGE_STYLE = _FONT | {"fontsize": "9", "color": "#777777", "fontcolor": "#444444", "arrowsize": "0.7"}
_FRAME_STYLE = {"labeljust": "l", "style": "rounded,filled", "color": "#aab4c0", "fillcolor": "#7f8fa612"}
_FILLS = {"input": "#d3ecd0", "output": "#fde0b8", "folded": "#d6e4f5", "node": "white", "outside": "#eeeeee"}
_DARKEST = (0x5B, 0x9B, 0xE0)

_Row: TypeAlias = tuple[str, Box, dict[str, str]]


class Shading(NamedTuple):
    text: str
    depth: float  # It goes from 0 to 1.


class Picture(NamedTuple):
    roles: NodeRoles
    boxes: list[Box]
    # The keys are indices of boxes. A control edge has no tensors.
    edges: dict[tuple[int, int], list[Tensor]]
    highlights: dict[int, str]  # It has the ids of the nodes that are "input", "output" or "outside".
    ends: dict[Tensor, str | None]  # It has the inputs and the outputs, with their keys.
    shape_of: Callable[[Tensor], Shape]
    shadings: dict[int, Shading] | None  # The keys are indices of boxes.
    caption: list[str]


def write_dot(picture: Picture) -> str:
    boxes, edges = picture.boxes, picture.edges
    dot = graphviz.Digraph(
        comment=MARK, graph_attr=_GRAPH_STYLE, node_attr=_NODE_STYLE, edge_attr=_EDGE_STYLE
    )
    if picture.caption:
        dot.attr(label=_text(" ", *picture.caption, longest=2 * _LONGEST_LINE), fontsize="10")
    rows = [(f"n{index}", box, _box_style(picture, index)) for index, box in enumerate(boxes)]
    _add_boxes(dot, rows, 0)
    for (start, end), tensors in sorted(edges.items()):
        if any(picture.highlights.get(boxes[index].nodes[0]) != "outside" for index in (start, end)):
            # The box of a signature's input shows its shape.
            is_shown = len(tensors) == 1 and picture.ends.get(tensors[0])
            label = {} if is_shown else {"label": _shapes(list(map(picture.shape_of, tensors)))}
            dot.edge(f"n{start}", f"n{end}", **(label if tensors else {"style": "dashed"}))
    # Graphviz would put all the boxes without edges in one row.
    linked = {index for pair in edges for index in pair}
    lone = [index for index, box in enumerate(boxes) if index not in linked and not box.frames]
    for above, below in zip(lone, lone[_LONE_PER_ROW:], strict=False):
        dot.edge(f"n{above}", f"n{below}", style="invis")
    return str(dot.source)


def _text(*lines: str, longest: int = _LONGEST_LINE) -> str:
    """Returns a label in which no character means anything to Graphviz."""
    shortened = (line if len(line) <= longest else f"…{line[-longest:]}" for line in lines)
    escaped = (graphviz.escape(printable(line).replace("&", "&amp;")) for line in shortened)
    return str(graphviz.nohtml("\\n".join(escaped)))


def _add_boxes(dot: graphviz.Digraph, boxes: list[_Row], level: int) -> None:
    """Recurses on the nesting of scopes, which the scope tree bounds."""
    framed: dict[str, list[_Row]] = {}
    for row in boxes:
        if len(row[1].frames) == level:
            dot.node(row[0], **row[2])
        else:
            framed.setdefault(row[1].frames[level], []).append(row)
    for scope, rows in framed.items():
        with dot.subgraph(name=f"cluster_{rows[0][0]}_{level}") as frame:
            frame.attr(label=_text(_within(scope, rows[0][1].frames[:level])), **_FRAME_STYLE)
            _add_boxes(frame, rows, level + 1)


def _within(name: str, frames: tuple[str, ...]) -> str:
    if frames and name == frames[-1]:
        return name.rpartition("/")[2]
    return without_calls(name.removeprefix(f"{frames[-1]}/") if frames else name)


def _box_style(picture: Picture, index: int) -> dict[str, str]:
    box, nodes = picture.boxes[index], picture.roles.nodes
    lines = [_within(box.first, box.frames), *([f"… {_within(box.last, box.frames)}"] if box.last else [])]
    size, role = len(box.nodes), "folded"
    if size > 1:
        lines.append(_main_ops(nodes.count_ops(box.nodes)))
    else:
        (op,) = nodes.operations(box.nodes)
        role = picture.highlights.get(box.nodes[0], "node")
        ends = [each for each in op.outputs if role == "input" or each in picture.ends][:_MOST_ENDS]
        if keys := [key for each in ends if (key := picture.ends.get(each))]:
            lines = keys if len(keys) == 1 else []
        if not keys or op.type not in op_groups.PASSING | op_groups.PLACEHOLDERS:
            lines = list(dict.fromkeys([*lines, op.type]))
        for each in ends:
            key = f"{picture.ends[each]}: " if len(keys) > 1 and picture.ends.get(each) else ""
            lines.append(f"{key}{each.dtype.base_dtype.name} {shape_text(picture.shape_of(each))}")
    fill = _FILLS[role]
    if picture.shadings is not None:
        shading = picture.shadings.get(index, Shading("", 0))
        lines += [shading.text] * bool(shading.text)
        if role in ("folded", "node"):
            fill = "#" + "".join(f"{round(255 + (dark - 255) * shading.depth):02x}" for dark in _DARKEST)
    tooltip = _text(box.first, counted(size, "node"), longest=4 * _LONGEST_LINE)
    return {"label": _text(*lines), "fillcolor": fill, "tooltip": tooltip}


def _main_ops(counts: dict[str, int]) -> str:
    """Names the layers that a box is made of, or else its commonest ops."""
    telling = [op for op in counts if op not in op_groups.PLUMBING and not op.startswith("Tensor")]
    ranked = sorted(telling or counts, key=lambda op: (not op_groups.is_layer(op), -counts[op]))
    named = ", ".join(op if counts[op] == 1 else f"{counts[op]} {op}" for op in ranked[:2])
    return named + ", …" * (len(ranked) > 2)


def _shapes(shapes: list[Shape]) -> str:
    shapes = sorted(dict.fromkeys(shapes), key=lambda shape: -len(shape or ()))
    return _text(*(f" {shape_text(shape)}" for shape in shapes[:2]), *[" …"] * (len(shapes) > 2))

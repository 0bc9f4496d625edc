"""A picture of a graph, through Graphviz."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import Literal, NamedTuple

import graphviz

from graphcore._core.analysis.scope_tree import edges_between, within_scope
from graphcore._core.views.elements import Tensor
from graphcore.files.atomic import atomic_writer
from graphcore.files.companions import require_not_input
from graphcore.graph import Graph
from graphcore.reports import op_groups
from graphcore.reports.boxes import Box, fold
from graphcore.reports.calls import Call, choose_call
from graphcore.reports.costs import Cost, count_cost
from graphcore.reports.dot import MARK, Picture, Shading, write_dot
from graphcore.reports.node_roles import NodeRoles, union
from graphcore.reports.open_sizes import sample_sizes, sizes_text, value_at
from graphcore.reports.opening import Model, Tags, as_graph
from graphcore.reports.outputs import Outputs
from graphcore.suggestions import suggestion
from graphcore.symbolic_shapes import Inputs, Shape, Shapes
from graphcore.transforms import inline_functions
from graphcore.wording import counted, rounded, without_calls

_PICTURE_FORMATS = ("svg", "png", "pdf", "jpg", "jpeg")
_DOT_FORMATS = ("dot", "gv")
_MOST_PINNED = 8  # inputs, or outputs, that get boxes of their own
_MOST_NAMED_INPUTS = 100
_LONGEST_SIZE = 13  # An edge shows a longer formula as "?".
_UNITS = {"macs": "multiply-adds", "flops": "flops", "parameters": "parameters"}


class Drawing(NamedTuple):
    """What `draw` made."""

    dot: str
    path: str | None  # that was written: a .dot file if a picture was asked for and Graphviz is missing
    boxes: int
    nodes: int  # in the boxes
    hidden: int  # support nodes and constants that were left out


def draw(
    model: Model,
    path: str | os.PathLike[str] | None = None,
    *,
    signature: str | None = None,
    scope: str | None = None,
    shade: Literal["macs", "flops", "parameters"] | None = None,
    inputs: Inputs | None = None,
    most_boxes: int = 40,
    everything: bool = False,
    inline: bool = True,
    tags: Tags = None,
) -> Drawing:
    """Draws a model, or one name scope of it, with shapes on the edges and scopes folded to fit.

    The ending of `path` gives the format. Of a signature, or of a graph whose nodes do not all fit, only the
    layers from the inputs to the outputs are drawn, unless `everything` is set. `shade` colours each box by
    its share of a cost, for `inputs` as `cost` takes them. Calls are opened, unless `inline` is off.
    """
    if most_boxes < 1:
        raise ValueError("A drawing needs at least one box.")
    if shade is not None and shade not in _UNITS:
        raise ValueError(f"Boxes are shaded by 'macs', 'flops' or 'parameters', not by {shade!r}.")
    graph = as_graph(model, tags)
    path = None if path is None else os.fsdecode(path)
    if path is not None:
        _format_of(path)
        _require_not_input(path, graph)
    if inline and graph._function_names():
        with suppress(ValueError):  # a recursive function stays a call
            graph = inline_functions(graph)
    roles = NodeRoles(graph)
    guessed = Outputs(roles)
    call = choose_call(roles, signature, guessed=guessed)
    choice = _Choice(roles, call, guessed, scope, most_boxes, everything, signature is not None)
    named = {key.name if isinstance(key, Tensor) else key: shape for key, shape in (inputs or {}).items()}
    cost = count_cost(roles, call, named) if shade or named else None
    if cost is None and choice.is_overview and roles.entry_nodes.bit_count() <= _MOST_NAMED_INPUTS:
        with suppress(ValueError):
            cost = count_cost(roles, call)
    boxes = choice.boxes()
    hidden = (choice.within_scope & ~choice.shown).bit_count()
    shadings, caption = _shade(choice, boxes, cost, shade) if cost and shade else (None, [])
    if hidden:
        caption.append(f"Not drawn: {counted(hidden, 'node')} for weights, shapes, training or saving")
    edges = edges_between(roles.nodes, [box.nodes for box in boxes], choice.passing, not choice.is_overview)
    shape_of = _shape_reader(graph, call, cost)
    by_role = reversed(choice.highlights.items())  # The first of a node's roles counts.
    highlights = {node: role for role, members in by_role for node in roles.nodes.ids(members)}
    dot = write_dot(Picture(roles, boxes, edges, highlights, choice.ends, shape_of, shadings, caption))
    written = None if path is None else _write(dot, path, graph)
    return Drawing(dot, written, len(boxes), choice.shown.bit_count(), hidden)


class _Choice:
    """Chooses the nodes to draw. An overview has only the way of the data, with each layer in one box."""

    def __init__(
        self,
        roles: NodeRoles,
        call: Call,
        guessed: Outputs,
        scope: str | None,
        most_boxes: int,
        everything: bool,
        names_signature: bool,
    ) -> None:
        self.roles, self._scope, self._most_boxes = roles, scope, most_boxes
        nodes, last = roles.nodes, call.nodes | roles.nodes_of(call.outputs)
        needed = nodes.upstream(last, within=~roles.nodes_of(call.inputs.values()), control=everything)
        needed |= roles.nodes_of(call.inputs.values())
        self.wanted = self.within_scope = (
            nodes.everything if scope is None else _scope_members(roles, scope, needed)
        )
        if call.outputs and self.wanted & needed and (names_signature or not everything):
            self.wanted &= needed
        self.is_overview = not everything and (bool(call.outputs) or self.wanted.bit_count() > most_boxes)
        self.shown = _essentials(roles, self.wanted, last) if self.is_overview else self.wanted
        self.ends: dict[Tensor, str | None] = {tensor: key for key, tensor in call.inputs.items()}
        if call.signature is not None:
            self.ends |= {tensor: key for key, tensor in roles.signature_tensors[call.signature][1].items()}
        else:
            likeliest = (
                each for each in list(guessed.ranked(100))[:_MOST_PINNED] if isinstance(each, Tensor)
            )
            self.ends |= dict.fromkeys(each for each in likeliest if roles.nodes_of([each]) & last)
        self.highlights = {"input": roles.entry_nodes & self.shown}
        self.highlights["output"] = roles.nodes_of(self.ends) & last & self.shown
        self.passing = (
            roles.of_ops(op_groups.PASSING) & ~union(self.highlights.values()) if self.is_overview else 0
        )
        if self.shown & ~self.passing:
            self.shown &= ~self.passing

    def boxes(self) -> list[Box]:
        roles, shown, most_boxes = self.roles, self.shown, self._most_boxes
        pinned = union(members for members in self.highlights.values() if members.bit_count() <= _MOST_PINNED)
        if (shown.bit_count() <= most_boxes and not self.is_overview) or pinned.bit_count() > most_boxes // 2:
            pinned = 0
        folded = fold(roles, shown & ~pinned, most_boxes - pinned.bit_count(), self.is_overview)
        if self.is_overview and self._scope is None:
            folded = _without_wrappers(folded)
        boxes = _lone_boxes(roles, pinned) + folded
        if self._scope is not None:
            nodes, passing = roles.nodes, self.passing
            before, after = nodes.upstream(shown, within=passing), nodes.downstream(shown, within=passing)
            neighbours = (nodes.sources(before) | nodes.readers(after)) & ~passing
            self.highlights["outside"] = neighbours & ~self.within_scope & roles.fed & ~roles.all_support
            boxes += _lone_boxes(roles, self.highlights["outside"])
        return boxes


def _without_wrappers(boxes: list[Box]) -> list[Box]:
    """Drops the frames of TensorFlow's calls, and those around the whole model."""
    levels = zip(*(box.frames for box in boxes), strict=False)
    shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    prefix = f"{shared[-1]}/" if shared else ""
    return [
        Box(
            box.nodes,
            box.first.removeprefix(prefix),
            box.last and box.last.removeprefix(prefix),
            tuple(each.removeprefix(prefix) for each in box.frames[len(shared) :] if not _is_call(each)),
        )
        for box in boxes
    ]


def _is_call(scope: str) -> bool:
    return not without_calls(f"{scope.rpartition('/')[2]}/")


def _shade(
    choice: _Choice, boxes: list[Box], cost: Cost, metric: str
) -> tuple[dict[int, Shading], list[str]]:
    """Gives each box its share, and a caption. A node that is not drawn counts with one that it leads to."""
    sizes = sample_sizes(cost.inputs)
    outside = set(choice.roles.nodes.ids(choice.highlights.get("outside", 0)))
    groups = [[] if box.nodes[0] in outside else box.nodes for box in boxes]
    shares = cost._shares_of(choice.roles, groups, choice.within_scope)
    values = {index: value_at(getattr(share, metric), sizes) for index, share in shares.items()}
    total, most = value_at(getattr(cost, metric), sizes), max(values.values(), default=0)
    shadings = {
        index: Shading(f"{rounded(value)} · {_percentage(value / total)}", (value / most) ** 0.7)
        for index, value in values.items()
        if value > 0
    }
    where = "" if isinstance(getattr(cost, metric), int) else f" {sizes_text(sizes)}"
    caption = [f"Shaded by {_UNITS[metric]}: {rounded(total)}{where}"]
    if cost.uncounted and metric != "parameters":
        caption.append(f"{counted(len(cost.uncounted), 'node')} could not be counted")
    return shadings, caption


def _percentage(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}" if share >= 0.0005 else "<0.1%"


def _shape_reader(graph: Graph, call: Call, cost: Cost | None) -> Callable[[Tensor], Shape]:
    """Reads a tensor's shape, with the sizes that follow from those of the inputs where they are short."""
    if cost is None:
        return lambda tensor: tensor.shape._sizes
    inputs = {
        call.inputs[name].name if name in call.inputs else name: each for name, each in cost.inputs.items()
    }
    shapes = Shapes(graph, inputs)

    def shape_of(tensor: Tensor) -> Shape:
        own, inferred = tensor.shape._sizes, shapes[tensor.name]
        if inferred is None:
            return own
        known = own if own is not None and len(own) == len(inferred) else [None] * len(inferred)
        pairs = zip(known, inferred, strict=True)
        return tuple(mine if size is None or len(str(size)) > _LONGEST_SIZE else size for mine, size in pairs)

    return shape_of


def _format_of(path: str) -> str:
    ending = os.path.splitext(path)[1].lower().lstrip(".")
    if ending not in (*_PICTURE_FORMATS, *_DOT_FORMATS):
        raise ValueError(f"Cannot tell a format from the name {path}. End it with .svg, .png, .pdf or .dot.")
    return ending


def _scope_members(roles: NodeRoles, scope: str, needed: int) -> int:
    """A scope may be named without the scopes around it, as a picture shows it."""
    scope = scope.rstrip("/")
    members = within_scope(roles.nodes, scope)
    # A layer's variables lie in a scope of the same name, outside the calls.
    for name, _ in roles.nodes.labels(0 if members & roles.fed else needed & roles.fed):
        if (start := name.find(f"/{scope}/")) >= 0:
            return within_scope(roles.nodes, f"{name[:start]}/{scope}")
    if members:
        return members
    levels = scope.count("/") + 1
    splits = (without_calls(name).split("/") for name in roles.graph._node_names())
    scopes = dict.fromkeys(
        "/".join(parts[:end]) for parts in splits for end in range(1, min(len(parts), levels + 3))
    )
    raise ValueError(f"The graph has no scope {scope!r}.{suggestion(scope, scopes)}")


def _essentials(roles: NodeRoles, wanted: int, outputs: int) -> int:
    """Picks the nodes to draw: the first of some ever wider sets that has more than two nodes."""
    nodes = roles.nodes
    working = nodes.downstream(roles.entry_nodes) & ~roles.all_support
    by_shapes = nodes.upstream(outputs & ~roles.fed, within=working & ~roles.fed)
    main_path = nodes.upstream(outputs | nodes.sources(by_shapes) & roles.fed, within=roles.fed) | by_shapes
    choices = (main_path, working, nodes.upstream(outputs), ~roles.all_support)
    return next((wanted & members for members in choices if (wanted & members).bit_count() > 2), wanted)


def _lone_boxes(roles: NodeRoles, members: int) -> list[Box]:
    operations = roles.nodes.operations(members)[: 2 * _MOST_PINNED]
    return [Box([op._id - 1], op.name, None, ()) for op in operations]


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
            if MARK.encode() not in stream.read(64):
                raise ValueError(
                    f"Graphviz's `dot` is not installed, and {path} is taken. Ask for another .dot file."
                )
    return path

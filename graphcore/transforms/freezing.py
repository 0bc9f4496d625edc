"""From a model with variables to one graph with its weights as constants."""

from __future__ import annotations

import copy
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from graphcore._core.passes import state_queries
from graphcore._core.passes.edits import put_nodes
from graphcore._core.passes.freeze import freeze_variables, frozen_holders, move_name_to_producer
from graphcore._core.passes.frozen_handles import has_frozen_edges
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.resources import Resource
from graphcore._core.views.elements import Operation, Tensor
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.graph import Graph
from graphcore.lookup import Named, find_output, find_tensor, listed
from graphcore.messages import AttrValue, NodeDef, SignatureDef, TensorProto
from graphcore.model.function_headers import frozen_header
from graphcore.model.record import model_of
from graphcore.model.signatures import DEFAULT_SIGNATURE, name_fields
from graphcore.names import numbered, without_port
from graphcore.transforms import serving
from graphcore.transforms.constant_nodes import constant_node, fix_asset_paths, identity_node
from graphcore.transforms.cutting import cut
from graphcore.transforms.edit import NEEDS_REPAIR, Edit, fault_in_functions, inline_functions, require_graph
from graphcore.transforms.freeze_checks import (
    InitialValues,
    find_initial_values,
    observed_variables,
    require_freezable,
)
from graphcore.transforms.given_values import without_initial_writes
from graphcore.transforms.scratch_variables import without_scratch_variables
from graphcore.transforms.state import InlinedSubgraph, is_restored, is_table

if TYPE_CHECKING:
    from graphcore.transforms.weights import Constant, GivenCheckpoint, Weights


def freeze(
    graph: Graph,
    outputs: Named | Iterable[Named] | None = None,
    signature: str | Iterable[str] | None = None,
    checkpoint: GivenCheckpoint = None,
) -> Graph:
    """Keeps what `outputs` and the signatures need, with calls inlined and variables as constants.

    Given neither, it takes `serving_default` or the only signature. A signature's outputs are named after
    their keys. Each variable takes its value from its own model's checkpoint, or else from `checkpoint`,
    which may be a mapping from entry names to arrays. Tables come along, with their init op and assets.
    ValueError, naming the cause, where the result would not compute what the model does.
    """
    require_graph(graph)
    asked = [find_output(graph, named) for named in listed(() if outputs is None else outputs)]
    titles = serving.chosen_signatures(graph, signature) if signature is not None or outputs is None else []
    if not asked and not titles:
        raise ValueError("Cannot freeze: the list of outputs is empty.")
    graph = with_placeholders(without_initial_writes(graph, "freeze"), titles, asked)
    signatures = {title: copy.deepcopy(graph.signatures[title]) for title in titles}
    nodes = [without_port(each.name) for each in asked]
    init_ops = model_of(graph).init_ops
    tensors = [each.name for each in asked if isinstance(each, Tensor) and each.op.name not in init_ops]
    first = titles[0] if titles else DEFAULT_SIGNATURE
    is_extended = bool(titles) and serving.add_outputs(graph, signatures, tensors, first)
    frozen = _frozen(graph, nodes, signatures, checkpoint)
    if titles:
        frozen._model.parsed_signatures = signatures
    else:
        is_extended = serving.add_outputs(frozen, frozen.signatures, tensors)
    if is_extended:
        frozen.signatures.update(serving.completed({first: frozen.signatures[first]}, frozen))
    return frozen


def with_placeholders(graph: Graph, titles: list[str], asked: list[Tensor | Operation]) -> Graph:
    """Cuts the graph so that each tensor which all these signatures feed is a placeholder.

    TensorFlow can feed any tensor, but other runtimes cannot.
    """
    signatures = [graph.signatures[title] for title in titles]
    inputs = [[find_tensor(graph, name) for name in serving.tensors_in(each.inputs)] for each in signatures]
    counts = Counter(tensor for each in inputs for tensor in dict.fromkeys(each))
    computed = [one for one, count in counts.items() if count == len(inputs) and one.op.type != "Placeholder"]
    if not computed:
        return graph
    infos = (info for each in signatures for info in each.outputs.values())
    outputs = [getattr(*field) for info in infos for field in name_fields(info)]
    graph = cut(graph, computed, [*(tensor for each in inputs for tensor in each), *outputs, *asked])
    for title in titles:
        graph.signatures[title].defaults.clear()  # They were the values of nodes that are gone.
    return graph


def _frozen(
    graph: Graph, nodes: list[str], signatures: dict[str, SignatureDef], checkpoint: GivenCheckpoint
) -> Graph:
    """Also points the signatures at the new names of their outputs."""
    model = model_of(graph)
    nodes = nodes + [name for each in signatures.values() for name in serving.nodes_in(graph, each.inputs)]
    ends = [name for each in signatures.values() for name in serving.nodes_in(graph, each.outputs)]
    part, initial = _freezable(graph, nodes + ends, advises=True)
    added = _name_after_keys(signatures.values(), graph, part) if signatures else {}
    nodes += [without_port(name) for each in signatures.values() for name in serving.tensors_in(each.outputs)]
    freeze_variables(part.tracer, frozen_header)
    for variable, source in initial.computed.items():
        variable.is_frozen = False
        is_asset = source in model.assets
        value = None if is_asset else state_queries.constant_of(part.module, without_port(source))
        for name in map(part.module.graph.name_of, variable.holders):
            if value is None:
                part.put(identity_node(name, source, variable.dtype))
            else:
                part.put(constant_node(TensorProto.FromString(value), name))
    for name in added:
        move_name_to_producer(
            part.module, name, lambda old: old not in added and not graph._find_operation(old)
        )
    # What is left of the init op is needed as it is, since the tracer no longer knows the graph.
    state_queries.keep_upstream(part.module, nodes + part.init_ops)
    fix_asset_paths(part, model.assets)
    drop_unused_functions(part.module)

    if part.tracer.resources:
        _put_weights(graph, part, initial, checkpoint)
    frozen = part.finish(
        cause=fault_in_functions(graph, "freeze"),
        shape_cause="Cannot freeze: the model cannot run on its own values",
    )
    if has_frozen_edges(frozen._module):
        raise ValueError(NEEDS_REPAIR)
    frozen._model.init_ops = [name for name in part.init_ops if _does_something(frozen, name)]
    frozen._model.bindings = {key: one._replace(entries=()) for key, one in frozen._model.bindings.items()}
    for name, shape in added.items():  # The node that had the shape recorded may be gone.
        output = find_tensor(frozen, name)
        if output.shape.is_compatible_with(shape):
            output.set_shape(shape)
    return frozen


def _put_weights(
    graph: Graph, part: InlinedSubgraph, initial: InitialValues, checkpoint: GivenCheckpoint
) -> None:
    """Puts in the stored values of the variables and tables."""
    # These import numpy, which is slow.
    from graphcore._core.tensors.weight_nodes import constants_as_graph_def
    from graphcore.transforms.weights import Weights

    model, resources = model_of(graph), part.tracer.resources.values()
    holders = frozen_holders(part.tracer)
    others = [one for one in resources if not one.is_frozen]
    restored = {one for one in others if is_restored(one, model) and one.name in part}
    tables = [one for one in others if is_table(one) and one in restored]
    # An init op that draws variables at random only runs their initialisers, so its constants count for
    # nothing unless the checkpoint agrees.
    to_verify = [one for one in initial.computed if initial.drawn and one in restored]
    weights = Weights(
        [*dict.fromkeys(holder[0] for holder in holders), *tables, *to_verify], model, checkpoint
    )
    for variable in to_verify:
        weights.require_same(variable, part.module)
    constants: list[Constant] = [
        (name, device, controls, weights.of_variable(one)) for one, name, device, controls in holders
    ]
    setup = state_queries.upstream(part.module, part.init_ops) if tables else {}
    fillers = [_fill_on_loading(graph, part, setup, table, weights, constants) for table in tables]
    put_nodes(part.module, constants_as_graph_def(constants))
    part.put(*(node for nodes in fillers for node in nodes))
    part.init_ops += [nodes[0].name for nodes in fillers]


def _does_something(graph: Graph, name: str) -> bool:
    op = graph.get_operation_by_name(name)
    return op.type != "NoOp" or bool(op.control_inputs)


def _freezable(graph: Graph, nodes: list[str], advises: bool) -> tuple[InlinedSubgraph, InitialValues]:
    model = model_of(graph)
    part = InlinedSubgraph(graph, nodes, model.init_ops, keeps_compiled_calls=True)
    served = [name for name in nodes if name not in model.init_ops]
    initial = find_initial_values(part, served, model)
    initialised = {*initial.computed, *initial.drawn}
    observed = observed_variables(graph, part, served)
    written = [one for one, reads in observed.items() if reads and one not in initialised]
    if written and (rest := without_scratch_variables(graph, nodes, written)):
        part, initial = rest, find_initial_values(rest, served, model)
        initialised = {*initial.computed, *initial.drawn}
    require_freezable(
        graph, part, served, initialised, partial(_cut_helps, graph, nodes) if advises else None
    )
    return part, initial


def _cut_helps(graph: Graph, nodes: list[str], tensors: list[str]) -> bool:
    """Follows the advice, to see that it works."""
    try:
        if any(graph._find_tensor(name) is None for name in tensors):
            graph = inline_functions(graph)
        _freezable(cut(graph, tensors, [f"^{name}" for name in nodes]), nodes, advises=False)
    except ValueError:
        return False
    return True


def _fill_on_loading(
    graph: Graph,
    part: Edit,
    setup: Container[int],
    table: Resource,
    weights: Weights,
    constants: list[Constant],
) -> list[NodeDef]:
    """Returns an init op that fills a table as the checkpoint would, and then any other node that it needs.

    It appends the table's contents to `constants`. `setup` has the nodes that the model's init op needs.
    """
    holder = graph._find_operation(table.name)
    if holder is None or any(use.top in setup for use in table.uses):
        raise ValueError(
            f"Cannot freeze: both the checkpoint and a function or init op fill the table {table.name!r}."
        )
    dtypes = [holder.get_attr("key_dtype"), holder.get_attr("value_dtype")]
    keys, values, name = (
        part.module.graph.unused_name(f"{table.name}/{end}") for end in ("keys", "values", "import")
    )
    op = "LookupTableImportV2" if table.op.endswith("V2") else "LookupTableImport"
    node = NodeDef(name=name, op=op, input=[table.name, keys, values])
    node.attr["Tin"].type, node.attr["Tout"].type = (dtype.as_datatype_enum for dtype in dtypes)
    stored = weights.of_table(table, dtypes)
    constants += [(keys, "", (), stored[0]), (values, "", (), stored[1])]
    if len(stored[0].shape) == 1:
        return [node]
    # A dense table's keys are a matrix, which the op accepts only if it cannot see their shape.
    node.input[1] = part.module.graph.unused_name(f"{keys}/any_shape")
    attrs = {"dtype": node.attr["Tin"], "shape": AttrValue(shape={"unknown_rank": True})}
    return [node, NodeDef(name=node.input[1], op="PlaceholderWithDefault", input=[keys], attr=attrs)]


def _name_after_keys(signatures: Iterable[SignatureDef], graph: Graph, edit: Edit) -> dict[str, TensorShape]:
    """Adds a node for each output that has another name than its key. Gives their names and shapes."""
    added: dict[str, TensorShape] = {}
    names: dict[tuple[str, str], str] = {}  # Each key is a wanted name and a tensor.
    untried: dict[str, Iterator[str]] = {}  # Many signatures may have one key.
    # TensorFlow 2's loader takes two names that differ only in case for one.
    taken = set(map(str.lower, edit.module.graph.node_names()))
    for signature in signatures:
        for key in sorted(signature.outputs):
            fields = list(name_fields(signature.outputs[key]))
            for index, (holder, field) in enumerate(fields):
                part = field.removesuffix("_tensor_name") if field != "name" else f"component_{index}"
                wanted = _node_name(key if len(fields) == 1 else f"{key}/{part}")
                tensor = graph._find_tensor(getattr(holder, field))
                if tensor is None or tensor.name == f"{wanted}:0":  # A training signature may name an op.
                    continue
                if (wanted, tensor.name) not in names:
                    spellings = untried.setdefault(wanted, numbered(wanted))
                    name = next(one for one in spellings if one.lower() not in taken)
                    taken.add(name.lower())
                    edit.put(identity_node(name, tensor.name, tensor.dtype.base_dtype.as_datatype_enum))
                    names[wanted, tensor.name], added[name] = name, tensor.shape
                setattr(holder, field, f"{names[wanted, tensor.name]}:0")
    return added


def _node_name(key: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_./-]", "_", key)
    return name if re.match(r"[A-Za-z0-9.]", name) else f"output{name}"

"""From a model with variables to one graph with its weights as constants."""

import copy
from collections.abc import Iterable
from functools import partial

from graphcore._core.passes import state_queries
from graphcore._core.passes.freeze import freeze_variables, move_name_to_producer, take_variables
from graphcore._core.passes.functions import drop_unused_functions
from graphcore._core.passes.resources import Resource
from graphcore._core.passes.writing import written
from graphcore._core.views.elements import Operation, Tensor
from graphcore.graph import Graph
from graphcore.lookup import Named, UnknownNameError, find_output, find_tensor, listed
from graphcore.messages import NodeDef, SignatureDef, TensorProto
from graphcore.model import serving
from graphcore.model.arrivals import model_of
from graphcore.model.signatures import DEFAULT_SIGNATURE, name_fields, served_names
from graphcore.model.stored_values import StoredValue
from graphcore.transforms.constant_nodes import constant_node, fix_asset_paths, identity_node
from graphcore.transforms.cutting import cut
from graphcore.transforms.drafts import faults_in_functions, graph_of, require_graph
from graphcore.transforms.function_headers import frozen_header
from graphcore.transforms.initial_values import InitialValues, find_initial_values
from graphcore.transforms.inlining import inline_functions
from graphcore.transforms.output_names import name_after_keys
from graphcore.transforms.refusals import is_restored, require_freezable
from graphcore.transforms.state import InlinedSubgraph, is_table
from graphcore.transforms.weights import GivenCheckpoint, Weights, with_constants
from graphcore.wording import some


def freeze(
    graph: Graph,
    outputs: Named | Iterable[Named] | None = None,
    signature: str | Iterable[str] | None = None,
    checkpoint: GivenCheckpoint = None,
) -> Graph:
    """What `outputs` and the signatures need, with calls inlined and variables as constants.

    Given neither, it takes `serving_default` or the only signature. A signature's outputs are named after
    their keys. Each variable takes its value from its own model's checkpoint, or else from `checkpoint`,
    which may be a mapping from entry names to arrays. Tables come along, with their init op and assets.
    ValueError, naming the cause, where the result would not compute what the model does.
    """
    require_graph(graph)
    asked = [find_output(graph, named) for named in listed(() if outputs is None else outputs)]
    titles = chosen_signatures(graph, signature) if signature is not None or outputs is None else []
    if not asked and not titles:
        raise ValueError("Cannot freeze: the list of outputs is empty.")
    graph = _with_placeholders(graph, titles, asked)
    signatures = {title: copy.deepcopy(graph.signatures[title]) for title in titles}
    nodes = [each.name.partition(":")[0] for each in asked]
    init_ops = model_of(graph).init_ops
    tensors = [each.name for each in asked if isinstance(each, Tensor) and each.op.name not in init_ops]
    first = titles[0] if titles else DEFAULT_SIGNATURE
    is_extended = bool(titles) and serving.serve_also(
        graph, signatures, map(graph.get_tensor_by_name, tensors), first
    )
    frozen = _frozen(graph, nodes, signatures, checkpoint)
    if titles:
        frozen._model.parsed_signatures = signatures
    else:
        is_extended = serving.serve_also(frozen, frozen.signatures, map(frozen.get_tensor_by_name, tensors))
    if is_extended:
        frozen.signatures[first] = serving.completed(frozen.signatures[first], frozen)
    return frozen


def chosen_signatures(graph: Graph, wanted: str | Iterable[str] | None) -> list[str]:
    choices = served_names(graph.signatures)
    listing = f"Its signatures are {some(map(repr, sorted(choices)))}." if choices else "It has none."
    if wanted is None:
        if DEFAULT_SIGNATURE not in choices and len(choices) != 1:
            raise ValueError(f"Cannot freeze: name the outputs, or one of the graph's signatures. {listing}")
        return choices[:1]
    titles = [wanted] if isinstance(wanted, str) else list(dict.fromkeys(wanted))
    for title in titles:
        if title not in graph.signatures:
            raise UnknownNameError(f"The graph has no signature {title!r}. {listing}")
    return sorted(titles, key=lambda title: title != DEFAULT_SIGNATURE)


def _with_placeholders(graph: Graph, titles: list[str], asked: list[Tensor | Operation]) -> Graph:
    """TensorFlow can feed any tensor, and a signature may rely on that. Other runtimes cannot.

    A tensor that one signature feeds and another computes has to stay as it is.
    """
    signatures = [graph.signatures[title] for title in titles]
    inputs = [[find_tensor(graph, name) for name in serving.tensors_in(each.inputs)] for each in signatures]
    fed_by_all = (one for one in inputs[0] if all(one in each for each in inputs)) if inputs else ()
    computed = [tensor for tensor in fed_by_all if tensor.op.type != "Placeholder"]
    if not computed:
        return graph
    infos = (info for each in signatures for info in each.outputs.values())
    outputs = [getattr(*field) for info in infos for field in name_fields(info)]
    graph = cut(graph, computed, [*(tensor for each in inputs for tensor in each), *outputs, *asked])
    for title in titles:
        graph.signatures[title].defaults.clear()  # they were the values of nodes that are gone
    return graph


def _frozen(
    graph: Graph, nodes: list[str], signatures: dict[str, SignatureDef], checkpoint: GivenCheckpoint
) -> Graph:
    """It points the signatures at the new names of their outputs."""
    model = model_of(graph)
    nodes = nodes + [name for each in signatures.values() for name in serving.nodes_in(graph, each.inputs)]
    ends = [name for each in signatures.values() for name in serving.nodes_in(graph, each.outputs)]
    part, initial = _freezable(graph, nodes + ends, advises=True)
    draft, resources = part.draft, part.tracer.resources.values()
    added = name_after_keys(signatures.values(), graph, draft)
    nodes += [
        name.partition(":")[0] for each in signatures.values() for name in serving.tensors_in(each.outputs)
    ]
    freeze_variables(part.tracer, frozen_header)
    for variable, source in initial.computed.items():
        variable.is_frozen = False
        value = (
            None if source in model.assets else state_queries.constant_of(draft, source.rpartition(":")[0])
        )
        for name in map(partial(state_queries.name_at, draft), variable.holders):
            if value is None:
                draft.put(identity_node(name, source, variable.dtype).SerializeToString())
            else:
                draft.put(constant_node(TensorProto.FromString(value), name).SerializeToString())
    for name in added:
        move_name_to_producer(draft, name, lambda old: old not in added and not graph._find_operation(old))
    # What is left of the init op is needed as it is, since the tracer no longer knows the draft.
    state_queries.keep_upstream(draft, nodes + part.init_ops)
    fix_asset_paths(draft, model.assets)
    drop_unused_functions(draft)

    holders = take_variables(part.tracer)
    tables = [one for one in resources if is_table(one) and is_restored(one, model) and one.name in draft]
    # An init op that draws variables at random only runs their initialisers, so its constants count for
    # nothing unless the checkpoint agrees.
    doubted = [
        one for one in initial.computed if initial.drawn and is_restored(one, model) and one.name in draft
    ]
    weights = Weights([*dict.fromkeys(holder[0] for holder in holders), *tables, *doubted], model, checkpoint)
    for variable in doubted:
        weights.require_same(variable, draft)
    constants = [
        (
            NodeDef(name=name, op="Const", device=device, input=[f"^{one}" for one in controls]),
            weights.of_variable(variable),
        )
        for variable, name, device, controls in holders
    ]
    for table in tables:
        constants += _fill_on_loading(graph, part, table, weights)

    causes = faults_in_functions(graph, "freeze") | {
        "shape": "Cannot freeze: the model cannot run on its own values"
    }
    frozen = graph_of(draft, graph, content=with_constants(constants, written(draft)), causes=causes)
    frozen._model.init_ops = [name for name in part.init_ops if _does_something(frozen, name)]
    frozen._model.bindings = {key: one._replace(entries=()) for key, one in frozen._model.bindings.items()}
    for name, shape in added.items():  # the node that had it recorded may be gone
        output = find_tensor(frozen, name)
        if output.shape.is_compatible_with(shape):
            output.set_shape(shape)
    return frozen


def _does_something(graph: Graph, name: str) -> bool:
    op = graph.get_operation_by_name(name)
    return op.type != "NoOp" or bool(op.control_inputs)


def _freezable(graph: Graph, nodes: list[str], advises: bool) -> tuple[InlinedSubgraph, InitialValues]:
    model = model_of(graph)
    part = InlinedSubgraph(graph, nodes, model.init_ops, keeps_compiled_calls=True)
    served = [name for name in nodes if name not in model.init_ops]
    initial = find_initial_values(part, served, model)
    cut_helps = partial(_cut_helps, graph, nodes) if advises else None
    require_freezable(graph, part, served, {*initial.computed, *initial.drawn}, cut_helps)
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
    graph: Graph, part: InlinedSubgraph, table: Resource, weights: Weights
) -> list[tuple[NodeDef, StoredValue]]:
    """Adds an init op that fills a table as the checkpoint would. Gives the constants that it reads."""
    holder = graph._find_operation(table.name)
    if holder is None or any(
        use.top in state_queries.upstream(part.draft, part.init_ops) for use in table.uses
    ):
        raise ValueError(
            f"Cannot freeze: both the checkpoint and a function or init op fill the table {table.name!r}."
        )
    dtypes = [holder.get_attr("key_dtype"), holder.get_attr("value_dtype")]
    keys, values, name = (
        part.draft.unused_name(f"{table.name}/{end}") for end in ("keys", "values", "import")
    )
    op = "LookupTableImportV2" if table.op.endswith("V2") else "LookupTableImport"
    node = NodeDef(name=name, op=op, input=[table.name, keys, values])
    node.attr["Tin"].type, node.attr["Tout"].type = (dtype.as_datatype_enum for dtype in dtypes)
    part.draft.put(node.SerializeToString(deterministic=True))
    part.init_ops.append(name)
    constants = (NodeDef(name=constant, op="Const") for constant in (keys, values))
    return list(zip(constants, weights.of_table(table, dtypes), strict=True))

"""From a model with variables to one graph with its weights as constants."""

import copy
import re
from collections.abc import Iterable

from graphcore._core.edit import surveys
from graphcore._core.edit.draft import Draft
from graphcore._core.edit.freezing import freeze_variables, pass_name_up, take_variables
from graphcore._core.edit.functions import drop_unused_functions
from graphcore._core.edit.resources import Resource
from graphcore._core.edit.seeds import stop_idle_seeds
from graphcore._core.edit.writing import written
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.checkpoints import Checkpoint, read_checkpoint
from graphcore.graph import Graph
from graphcore.local_files import AnyPath
from graphcore.lookup import Named, UnknownNameError, find_operation, find_tensor, listed
from graphcore.messages import NodeDef, SignatureDef
from graphcore.transforms import serving
from graphcore.transforms.cutting import cut
from graphcore.transforms.drafts import graph_of, require_graph
from graphcore.transforms.function_headers import frozen_header
from graphcore.transforms.refusals import require_freezable
from graphcore.transforms.signatures import name_fields
from graphcore.transforms.state import Part, Setup
from graphcore.transforms.weights import Weights
from graphcore.wording import some


def freeze(
    graph: Graph,
    outputs: Named | Iterable[Named] | None = None,
    signature: str | None = None,
    checkpoint: AnyPath | Checkpoint | None = None,
) -> Graph:
    """What `outputs` and the signature need, with calls inlined and variables as constants.

    Given neither, it takes `serving_default` or the only signature, and names its outputs after their
    keys. `checkpoint` defaults to the one that the graph was loaded with. ValueError, naming the cause,
    where the result would not compute what the model does.
    """
    require_graph(graph)
    asked = [] if outputs is None else listed(outputs)
    nodes = [find_operation(graph, output).name for output in asked]
    if signature is not None or outputs is None:
        name = _chosen_signature(graph, signature)
        graph = _with_placeholders(graph, name, nodes)
        served = copy.deepcopy(graph.signatures[name])
        frozen = _frozen(graph, nodes, served, checkpoint)
        frozen._signatures = {name: served}
        return frozen
    if not asked:
        raise ValueError("Cannot freeze: the list of outputs is empty.")
    frozen = _frozen(graph, nodes, SignatureDef(), checkpoint)
    tensors = [find_tensor(frozen, output) for output in asked if find_operation(frozen, output).outputs]
    if tensors and not serving.served_names(frozen):
        frozen.signatures[serving.DEFAULT_SIGNATURE] = serving.new_signature(frozen, serving.keyed(tensors))
    return frozen


def _frozen(
    graph: Graph, nodes: list[str], signature: SignatureDef, checkpoint: AnyPath | Checkpoint | None
) -> Graph:
    """It points the signature at the new names of its outputs."""
    nodes = nodes + serving.nodes_in(graph, signature.inputs)
    setup, part = Setup(graph), Part(graph, nodes + serving.nodes_in(graph, signature.outputs))
    added = _name_after_keys(signature, graph, part.draft)
    nodes += [name.partition(":")[0] for name in serving.tensors_in(signature.outputs)]
    if stop_idle_seeds(part.tracer, nodes):
        del part.tracer
    require_freezable(part, setup, graph)
    freeze_variables(part.tracer, frozen_header)
    for name in added:
        pass_name_up(part.draft, name, lambda old: old not in added and not graph._find_operation(old))
    surveys.keep_upstream(part.draft, nodes)
    drop_unused_functions(part.draft)
    frozen = graph_of(part.draft, graph, content=_with_weights(part, setup, graph, checkpoint))
    frozen._unedited = None
    for name, shape in added.items():  # the node that had it recorded may be gone
        output = find_tensor(frozen, name)
        if output.shape.is_compatible_with(shape):
            output.set_shape(shape)
    return frozen


def _chosen_signature(graph: Graph, wanted: str | None) -> str:
    choices = serving.served_names(graph)
    listing = f"Its signatures are {some(map(repr, sorted(choices)))}." if choices else "It has none."
    if wanted is not None:
        if wanted not in graph.signatures:
            raise UnknownNameError(f"The graph has no signature {wanted!r}. {listing}")
        return wanted
    if serving.DEFAULT_SIGNATURE in choices:
        return serving.DEFAULT_SIGNATURE
    if len(choices) != 1:
        raise ValueError(f"Cannot freeze: name the outputs, or one of the graph's signatures. {listing}")
    return choices[0]


def _with_placeholders(graph: Graph, name: str, nodes: list[str]) -> Graph:
    """TensorFlow can feed any tensor, and a signature may rely on that. Other runtimes cannot."""
    signature = graph.signatures[name]
    inputs = [find_tensor(graph, tensor) for tensor in serving.tensors_in(signature.inputs)]
    computed = [tensor for tensor in inputs if tensor.op.type != "Placeholder"]
    if not computed:
        return graph
    outputs = [getattr(*field) for info in signature.outputs.values() for field in name_fields(info)]
    graph = cut(graph, computed, [*inputs, *outputs, *nodes])
    graph.signatures[name].defaults.clear()  # they were the values of nodes that are gone
    return graph


def _name_after_keys(signature: SignatureDef, graph: Graph, draft: Draft) -> dict[str, TensorShape]:
    """Adds a node for each output that has another name than its key. Gives their names and shapes."""
    added: dict[str, TensorShape] = {}
    for key in sorted(signature.outputs):
        fields = list(name_fields(signature.outputs[key]))
        for index, (holder, field) in enumerate(fields):
            part = field.removesuffix("_tensor_name") if field != "name" else f"component_{index}"
            name = _node_name(key if len(fields) == 1 else f"{key}/{part}")
            tensor = graph._find_tensor(getattr(holder, field))
            if tensor is None or tensor.name == f"{name}:0":  # a training signature may name an op
                continue
            name = draft.unused_name(name) if name in draft else name
            node = NodeDef(name=name, op="Identity", input=[tensor.name.removesuffix(":0")])
            node.attr["T"].type = tensor.dtype.base_dtype.as_datatype_enum
            draft.put(node.SerializeToString())
            setattr(holder, field, f"{name}:0")
            added[name] = tensor.shape
    return added


def _node_name(key: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_./-]", "_", key)
    return name if re.match(r"[A-Za-z0-9.]", name) else f"output{name}"


def _with_weights(
    part: Part, setup: Setup, graph: Graph, checkpoint: AnyPath | Checkpoint | None
) -> memoryview:
    nodes = take_variables(part.tracer)
    kept = {variable.key for variable, *_ in nodes}
    resources = part.tracer.resources.values()
    variables = [one for one in resources if one.is_variable and (one.is_read or one.key in kept)]
    if not variables:
        return written(part.draft)
    weights = Weights(variables, setup, _opened(checkpoint, graph, variables))
    return weights.joined(nodes, written(part.draft))


def _opened(checkpoint: AnyPath | Checkpoint | None, graph: Graph, variables: list[Resource]) -> Checkpoint:
    if checkpoint is None and graph._source:
        checkpoint = graph._source.checkpoint
    if checkpoint is None:
        raise ValueError(
            f"Cannot freeze: the outputs need {some(repr(variable.name) for variable in variables)}, and "
            "no V2 checkpoint came with the graph. Name the checkpoint that holds these variables."
        )
    return checkpoint if isinstance(checkpoint, Checkpoint) else read_checkpoint(checkpoint)

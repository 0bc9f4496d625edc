"""Chooses, makes and completes signatures."""

import copy
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from graphcore._core.ops.traits import DEFAULTED_OPS, PLACEHOLDER_OPS
from graphcore._core.passes.needed_inputs import unfed_placeholders, unfed_placeholders_of_each
from graphcore._core.views.elements import Tensor
from graphcore.graph import Graph
from graphcore.lookup import UnknownNameError, find_operation
from graphcore.messages import SignatureDef, TensorInfo
from graphcore.model.record import model_of
from graphcore.model.signatures import (
    DEFAULT_SIGNATURE,
    PREDICT,
    input_keys,
    keys_by_tensor,
    served_names,
    tensor_names,
    update_method_name,
)
from graphcore.names import short_name, with_port
from graphcore.wording import some


def tensors_in(infos: Mapping[str, TensorInfo]) -> list[str]:
    return [name for key in sorted(infos) for name in tensor_names(infos[key])]


def nodes_in(graph: Graph, infos: Mapping[str, TensorInfo]) -> list[str]:
    return [find_operation(graph, short_name(name)).name for name in tensors_in(infos)]


def chosen_signatures(graph: Graph, wanted: str | Iterable[str] | None, verb: str = "freeze") -> list[str]:
    choices = served_names(graph.signatures)
    listing = f"Its signatures are {some(map(repr, sorted(choices)))}." if choices else "It has none."
    if wanted is None:
        if DEFAULT_SIGNATURE not in choices and len(choices) != 1:
            raise ValueError(f"Cannot {verb}: name the outputs, or one of the graph's signatures. {listing}")
        return choices[:1]
    titles = [wanted] if isinstance(wanted, str) else list(dict.fromkeys(wanted))
    for title in titles:
        if title not in graph.signatures:
            raise UnknownNameError(f"The graph has no signature {title!r}. {listing}")
    return sorted(titles, key=lambda title: title != DEFAULT_SIGNATURE)


def served_nodes(graph: Graph, signatures: Iterable[str] | None) -> list[str]:
    """Lists the signatures' outputs, and the inputs that callers send although nothing needs them."""
    chosen = [graph.signatures[title] for title in chosen_signatures(graph, signatures)]
    outputs = [name for each in chosen for name in tensors_in(each.outputs)]
    needed = set(unfed_placeholders(graph, outputs, set()))
    inputs = (graph._find_tensor(name) for each in chosen for name in tensors_in(each.inputs))
    fed = (one.name for one in inputs if one is not None and one.op.type == "Placeholder")
    unneeded = [name for name in fed if name not in needed]
    return [short_name(name) for name in outputs] + unneeded


def keyed(
    tensors: Iterable[Tensor], known: Mapping[str, str], taken: Collection[str] = ()
) -> dict[str, Tensor]:
    """Keys each tensor as callers know it, or else by its name."""
    listed = list(dict.fromkeys(tensors))
    claims = Counter(known.get(tensor.name) for tensor in listed)
    found = {
        key: one for one in listed if (key := known.get(one.name)) and claims[key] == 1 and key not in taken
    }
    for tensor in (one for one in listed if found.get(known.get(one.name, "")) is not one):
        key = f"{tensor.op.name}_{tensor.value_index}" if tensor.value_index else tensor.op.name
        while key in found or key in taken:
            key += "_"
        found[key] = tensor
    return found


def keyed_outputs(graph: Graph, tensors: Iterable[Tensor], taken: Collection[str] = ()) -> dict[str, Tensor]:
    return keyed(tensors, keys_by_tensor(graph.signatures, "outputs"), taken)


def new_signature(
    graph: Graph, outputs: Mapping[str, Tensor], inputs: Mapping[str, Tensor] | None = None
) -> SignatureDef:
    """Its inputs are `inputs`, and each other that the outputs need: a placeholder, or what callers send."""
    inputs = inputs or {}
    model = model_of(graph)
    known, default = input_keys(model), graph.signatures.get(DEFAULT_SIGNATURE, SignatureDef())
    sent = (tensor for name in known if (tensor := graph._find_tensor(name)) is not None)
    offered = [one.name for one in sent if one.op.type in DEFAULTED_OPS]
    offered += [name for name in tensors_in(default.inputs) if name in known]
    fed = {one.name for one in inputs.values()}
    offered = [name for name in offered if name not in fed]
    needed = unfed_placeholders(graph, [one.name for one in outputs.values()], {*model.assets, *fed}, offered)
    signature = SignatureDef(method_name=PREDICT, outputs={key: tensor_info(outputs[key]) for key in outputs})
    # Where several inputs have one key, that of the foremost signature keeps it.
    sides = (graph.signatures[title].inputs for title in reversed(served_names(graph.signatures)))
    pairs = ((key, with_port(info.name)) for side in sides for key, info in side.items())
    needed_keys = {name: known.get(name) for name in needed}
    kept = {key: name for key, name in pairs if needed_keys.get(name) == key}
    known = {name: key for name, key in known.items() if kept.get(key, name) == name}
    add_inputs(signature, {**inputs, **keyed(map(graph.get_tensor_by_name, needed), known, inputs)})
    return signature


def add_outputs(
    graph: Graph, signatures: dict[str, SignatureDef], tensors: list[str], name: str = DEFAULT_SIGNATURE
) -> bool:
    """Adds the tensors to one signature's outputs, unless all are served. Says whether it did."""
    served = {each for title in served_names(signatures) for each in tensors_in(signatures[title].outputs)}
    listed = [graph.get_tensor_by_name(tensor) for tensor in tensors]
    if served.issuperset(tensors):
        return False
    if name not in signatures:
        signatures[name] = new_signature(graph, keyed_outputs(graph, listed))
        return True
    signature = signatures[name] = copy.deepcopy(signatures[name])
    own = set(tensors_in(signature.outputs))
    new = (one for one in listed if one.name not in own)
    for key, tensor in keyed_outputs(graph, new, signature.outputs).items():
        signature.outputs[key].CopyFrom(tensor_info(tensor))
    update_method_name(signature)
    return True


def completed(originals: Mapping[str, SignatureDef], graph: Graph) -> dict[str, SignatureDef]:
    """Returns copies with the graph's dtypes and shapes, and an input for each placeholder that they need."""
    signatures, model = {name: copy.deepcopy(each) for name, each in originals.items()}, model_of(graph)
    # Signatures that feed the same computed tensors can share one walk of the graph.
    alike: dict[frozenset[str], list[SignatureDef]] = {}
    for signature in signatures.values():
        for info in (*signature.inputs.values(), *signature.outputs.values()):
            named = graph._find_tensor(info.name)
            # Old files leave shapes out, which reads as a scalar.
            if named is not None and (named.shape.rank is not None or not info.HasField("tensor_shape")):
                info.CopyFrom(tensor_info(named))
        fed = (graph._find_tensor(name) for name in tensors_in(signature.inputs))
        computed = frozenset(
            one.name for one in fed if one is not None and one.op.type not in PLACEHOLDER_OPS
        )
        alike.setdefault(computed, []).append(signature)
    keys = input_keys(model)
    for computed, group in alike.items():
        outputs = [tensors_in(signature.outputs) for signature in group]
        needs = unfed_placeholders_of_each(graph, outputs, {*computed, *model.assets})
        for signature, needed in zip(group, needs, strict=True):
            unfed = sorted(set(needed).difference(tensors_in(signature.inputs)))
            add_inputs(signature, keyed(map(graph.get_tensor_by_name, unfed), keys, signature.inputs))
    return signatures


def add_inputs(signature: SignatureDef, inputs: Mapping[str, Tensor]) -> None:
    for key, tensor in inputs.items():
        signature.inputs[key].CopyFrom(tensor_info(tensor))
        update_method_name(signature)


def tensor_info(tensor: Tensor) -> TensorInfo:
    dtype = tensor.dtype.base_dtype.as_datatype_enum
    return TensorInfo(name=tensor.name, dtype=dtype, tensor_shape=tensor.shape.as_proto())

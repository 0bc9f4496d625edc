"""Names the outputs of a frozen graph after their keys."""

import re
from collections.abc import Iterable

from graphcore._core.views.tensor_shape import TensorShape
from graphcore.graph import Graph
from graphcore.messages import SignatureDef
from graphcore.model.signatures import name_fields
from graphcore.transforms.constant_nodes import identity_node
from graphcore.transforms.edit import Edit


def name_after_keys(signatures: Iterable[SignatureDef], graph: Graph, edit: Edit) -> dict[str, TensorShape]:
    """Adds a node for each output that has another name than its key. Gives their names and shapes."""
    added: dict[str, TensorShape] = {}
    names: dict[tuple[str, str], str] = {}  # by the wanted name and the tensor
    # TensorFlow 2's loader takes two names that differ only in case for one.
    taken = set(map(str.lower, edit.module.graph.node_names()))
    for signature in signatures:
        for key in sorted(signature.outputs):
            fields = list(name_fields(signature.outputs[key]))
            for index, (holder, field) in enumerate(fields):
                part = field.removesuffix("_tensor_name") if field != "name" else f"component_{index}"
                wanted = _node_name(key if len(fields) == 1 else f"{key}/{part}")
                tensor = graph._find_tensor(getattr(holder, field))
                if tensor is None or tensor.name == f"{wanted}:0":  # a training signature may name an op
                    continue
                if (wanted, tensor.name) not in names:
                    name = names[wanted, tensor.name] = _free_name(wanted, taken)
                    node = identity_node(name, tensor.name, tensor.dtype.base_dtype.as_datatype_enum)
                    edit.put(node)
                    added[name] = tensor.shape
                setattr(holder, field, f"{names[wanted, tensor.name]}:0")
    return added


def _node_name(key: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_./-]", "_", key)
    return name if re.match(r"[A-Za-z0-9.]", name) else f"output{name}"


def _free_name(wanted: str, taken: set[str]) -> str:
    name, suffix = wanted, 0
    while name.lower() in taken:
        suffix += 1
        name = f"{wanted}_{suffix}"
    taken.add(name.lower())
    return name

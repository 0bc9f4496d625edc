"""The tensors that signatures name. Importing this imports protobuf."""

from collections.abc import Mapping

from graphcore._core.views.elements import Tensor
from graphcore.graph import Graph
from graphcore.messages import TensorInfo
from graphcore.model.signatures import served_names, tensor_names


def tensors_by_signature(graph: Graph) -> dict[str, tuple[dict[str, Tensor], dict[str, Tensor]]]:
    """Inputs and outputs by key, the default signature first. Tensors that the graph lacks are left out."""
    signatures = {name: graph.signatures[name] for name in served_names(graph.signatures)}
    return {
        name: (_by_key(graph, each.inputs), _by_key(graph, each.outputs)) for name, each in signatures.items()
    }


def _by_key(graph: Graph, infos: Mapping[str, TensorInfo]) -> dict[str, Tensor]:
    """The parts of a sparse or composite tensor are `key[0]`, `key[1]` and so on."""
    found = {}
    for key in sorted(infos):
        names = tensor_names(infos[key])
        for index, name in enumerate(names):
            if (tensor := graph._find_tensor(name)) is not None:
                found[f"{key}[{index}]" if len(names) > 1 else key] = tensor
    return found

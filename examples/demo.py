"""Loads a model, imports it again with its input remapped, and prints what came of it."""

import sys
import time

import graphcore
from graphcore import Graph, Tensor

SHOWN = 5


def show(title: str, tensors: list[Tensor]) -> None:
    print(f"{title}:")
    for tensor in tensors[:SHOWN]:
        print(f"  {tensor.name}  {tensor.dtype.name}  {tensor.shape}")
    if len(tensors) > SHOWN:
        print(f"  and {len(tensors) - SHOWN} more")


def unread_tensors(graph: Graph) -> list[Tensor]:
    computed = [op.outputs[0] for op in reversed(graph.get_operations()) if op.inputs and op.outputs]
    return [tensor for tensor in computed if not tensor.consumers() and tensor.op.type != "Assign"]


def main(path: str) -> None:
    load = graphcore.load
    start = time.perf_counter()
    graph = load(path)
    seconds = time.perf_counter() - start
    operations = graph.get_operations()
    print(
        f"Loaded {path} in {seconds * 1000:.1f} ms: {len(operations):,} nodes checked, every shape inferred."
    )
    inputs = [op.outputs[0] for op in operations if op.type == "Placeholder"]
    ends = unread_tensors(graph)
    show("Inputs", inputs)
    show("Tensors that nothing reads", ends)

    options = graphcore.ImportGraphDefOptions(
        prefix="second",
        uniquify_prefix=True,
        input_map={tensor.name: tensor for tensor in inputs},
        skip_mapped_nodes=True,
        return_tensors=[tensor.name for tensor in ends],
    )
    start = time.perf_counter()
    results = graph.import_graph_def(graph, options)
    seconds = time.perf_counter() - start
    added = len(graph.get_operations()) - len(operations)
    print(
        f"\nImported it again in {seconds * 1000:.1f} ms: {added:,} more nodes, which read the same inputs."
    )
    show("return_tensors", [found for found in results.return_tensors if isinstance(found, Tensor)])
    print("missing_unused_input_map_keys:", results.missing_unused_input_map_keys)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (OSError, ValueError, graphcore.errors.OpError) as error:
        sys.exit(str(error))

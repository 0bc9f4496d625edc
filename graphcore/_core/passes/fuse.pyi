from graphcore._core.ir.module import Module

def fuse(
    module: Module, input_names: list[str], output_names: list[str], name: str, node_def: bytes
) -> None: ...

from graphcore._core.passes.draft import Draft

def fuse(
    draft: Draft, input_names: list[str], output_names: list[str], name: str, node_def: bytes
) -> None: ...

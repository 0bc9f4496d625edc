from graphcore._core.edit.draft import Draft

def fuse(
    draft: Draft, input_names: list[str], output_names: list[str], name: str, node_def: bytes
) -> None: ...

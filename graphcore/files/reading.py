"""A file's graph as a protobuf message. Importing this imports protobuf."""

from __future__ import annotations

from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError

from graphcore.files.content import LARGEST_MESSAGE
from graphcore.files.sources import Source, explain_damage, open_source
from graphcore.messages import GraphDef, SignatureDef

if TYPE_CHECKING:
    from graphcore.files.sources import PathOrContent, Tags


def read_graph_def(path: PathOrContent, tags: Tags = None) -> GraphDef:
    """The GraphDef of anything that `load` opens, as it is stored: its nodes are not checked."""
    source = open_source(path, tags)
    if len(source.graph_def) > LARGEST_MESSAGE:
        raise ValueError(
            f"The graph in {source.label} has {len(source.graph_def):,} bytes, and a protobuf message "
            "holds at most 2 GiB. graphcore.load has no such limit."
        )
    try:
        return GraphDef.FromString(source.graph_def)
    except DecodeError as error:
        raise explain_damage(source, error) from None


def read_signatures(source: Source) -> dict[str, SignatureDef]:
    try:
        return {name: SignatureDef.FromString(content) for name, content in source.signatures.items()}
    except DecodeError as error:
        raise explain_damage(source, error) from None

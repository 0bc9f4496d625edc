"""Turns wire bytes into protobuf's text format."""

from graphcore._core.wire.text_schema import Schema

def print_text(schema: Schema, message: str, content: memoryview) -> tuple[memoryview, bool]: ...

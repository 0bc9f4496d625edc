"""Turns protobuf's text format into wire bytes."""

from graphcore._core.wire.text_schema import Schema

def parse_text(schema: Schema, message: str, text: memoryview, merges: bool = False) -> memoryview: ...

"""The tokens of protobuf's text format."""

class TextError(ValueError):
    reason: str
    line: int
    column: int
    is_on_last_line: bool

def first_word(text: memoryview) -> str: ...

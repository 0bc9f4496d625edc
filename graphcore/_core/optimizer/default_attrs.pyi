from graphcore._core.editing.driver import Rule
from graphcore._core.editing.patterns import Pattern

class DefaultAttrs(Rule):
    def __init__(self, name: str, pattern: Pattern, attr_names: tuple[str, ...]) -> None: ...

from collections.abc import Callable
from contextlib import AbstractContextManager

class Workspace:
    _in_callback: bool
    @property
    def _undo(self) -> list[Callable[[], object]]: ...
    def _transaction(self) -> AbstractContextManager[None, None]: ...

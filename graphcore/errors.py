"""TensorFlow's error classes and their status codes."""

from __future__ import annotations

from graphcore.public_names import module_getattr

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ClassVar

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class OpError(Exception):
    """A failure with a status code, and the node and operation at fault where they are known.

    A `message` that is costly to work out may be given as a function, which is called if it is read.
    """

    def __init__(
        self, node_def: Any, op: Any, message: str | Callable[[], str], error_code: int, *args: Any
    ) -> None:
        super().__init__()
        self.node_def = node_def
        self.op = op
        self._message = message
        self.error_code = error_code
        self.experimental_payloads: dict[Any, Any] = args[0] if args else {}

    @property
    def message(self) -> str:
        if callable(self._message):
            self._message = self._message()
        return self._message

    @message.setter
    def message(self, text: str) -> None:
        self._message = text

    def __str__(self) -> str:
        return str(self.message)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.message!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # The constructors differ from class to class, so unpickling goes round them.
        return _blank_error, (type(self),), self.__dict__ | {"_message": self.message}


def _blank_error(error_type: type[OpError]) -> OpError:
    return error_type.__new__(error_type)


class _FixedCodeError(OpError):
    _code: ClassVar[int]

    def __init_subclass__(cls, code: int | None = None) -> None:
        if code is not None:  # A user's subclass inherits its code.
            cls._code = code

    def __init__(self, node_def: Any, op: Any, message: str | Callable[[], str], *args: Any) -> None:
        super().__init__(node_def, op, message, self._code, *args)


class CancelledError(_FixedCodeError, code=CANCELLED):
    """The work was called off."""


class UnknownError(_FixedCodeError, code=UNKNOWN):
    """No other class fits the failure."""


class InvalidArgumentError(_FixedCodeError, code=INVALID_ARGUMENT):
    """An argument, such as a graph, is not valid."""


class DeadlineExceededError(_FixedCodeError, code=DEADLINE_EXCEEDED):
    """Time ran out."""


class NotFoundError(_FixedCodeError, code=NOT_FOUND):
    """A file, an op or another named thing does not exist."""


class AlreadyExistsError(_FixedCodeError, code=ALREADY_EXISTS):
    """The thing to be created is there already."""


class PermissionDeniedError(_FixedCodeError, code=PERMISSION_DENIED):
    """The caller is not allowed to do this."""


class ResourceExhaustedError(_FixedCodeError, code=RESOURCE_EXHAUSTED):
    """Memory, disk space or a quota ran out."""


class FailedPreconditionError(_FixedCodeError, code=FAILED_PRECONDITION):
    """Something is in the wrong state for this call."""


class AbortedError(_FixedCodeError, code=ABORTED):
    """Concurrent work got in the way."""


class OutOfRangeError(_FixedCodeError, code=OUT_OF_RANGE):
    """A read went past the end."""


class UnimplementedError(_FixedCodeError, code=UNIMPLEMENTED):
    """The request is valid, but not supported."""


class InternalError(_FixedCodeError, code=INTERNAL):
    """An invariant was broken."""


class UnavailableError(_FixedCodeError, code=UNAVAILABLE):
    """A service cannot be reached for now."""


class DataLossError(_FixedCodeError, code=DATA_LOSS):
    """Stored data is damaged or cut short."""


class UnauthenticatedError(_FixedCodeError, code=UNAUTHENTICATED):
    """The caller's identity was not established."""


_TYPE_OF_CODE = {error_type._code: error_type for error_type in _FixedCodeError.__subclasses__()}


def exception_type_from_error_code(error_code: int) -> type[_FixedCodeError]:
    """Returns the class for a status code. It raises KeyError for OK and for a number that is no code."""
    return _TYPE_OF_CODE[error_code]


def error_code_from_exception_type(cls: type) -> int:
    """Returns the status code of an error class, or UNKNOWN for any other class."""
    return cls._code if issubclass(cls, _FixedCodeError) else UNKNOWN


if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = module_getattr(__name__)

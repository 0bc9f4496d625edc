"""TensorFlow's error classes and their status codes."""

from __future__ import annotations

from graphcore.compat.paths import module_getattr

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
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
    """A failure with a status code, and the node and operation at fault where they are known."""

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int, *args: Any) -> None:
        super().__init__()
        self.node_def = node_def
        self.op = op
        self.message = message
        self.error_code = error_code
        self.experimental_payloads: dict[Any, Any] = args[0] if args else {}

    def __str__(self) -> str:
        return str(self.message)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.message!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # The constructors differ from class to class, so unpickling goes round them.
        return _blank_error, (type(self),), self.__dict__


def _blank_error(error_type: type[OpError]) -> OpError:
    return error_type.__new__(error_type)


class _FixedCodeError(OpError):
    _code: ClassVar[int]

    def __init__(self, node_def: Any, op: Any, message: str, *args: Any) -> None:
        super().__init__(node_def, op, message, self._code, *args)


class CancelledError(_FixedCodeError):
    """The work was called off."""

    _code = CANCELLED


class UnknownError(_FixedCodeError):
    """No other class fits the failure."""

    _code = UNKNOWN


class InvalidArgumentError(_FixedCodeError):
    """An argument, such as a graph, is not valid."""

    _code = INVALID_ARGUMENT


class DeadlineExceededError(_FixedCodeError):
    """Time ran out."""

    _code = DEADLINE_EXCEEDED


class NotFoundError(_FixedCodeError):
    """A file, an op or another named thing does not exist."""

    _code = NOT_FOUND


class AlreadyExistsError(_FixedCodeError):
    """The thing to be created is there already."""

    _code = ALREADY_EXISTS


class PermissionDeniedError(_FixedCodeError):
    """The caller is not allowed to do this."""

    _code = PERMISSION_DENIED


class ResourceExhaustedError(_FixedCodeError):
    """Memory, disk space or a quota ran out."""

    _code = RESOURCE_EXHAUSTED


class FailedPreconditionError(_FixedCodeError):
    """Something is in the wrong state for this call."""

    _code = FAILED_PRECONDITION


class AbortedError(_FixedCodeError):
    """Concurrent work got in the way."""

    _code = ABORTED


class OutOfRangeError(_FixedCodeError):
    """A read went past the end."""

    _code = OUT_OF_RANGE


class UnimplementedError(_FixedCodeError):
    """The request is valid, but not supported."""

    _code = UNIMPLEMENTED


class InternalError(_FixedCodeError):
    """An invariant was broken."""

    _code = INTERNAL


class UnavailableError(_FixedCodeError):
    """A service cannot be reached for now."""

    _code = UNAVAILABLE


class DataLossError(_FixedCodeError):
    """Stored data is damaged or cut short."""

    _code = DATA_LOSS


class UnauthenticatedError(_FixedCodeError):
    """The caller's identity was not established."""

    _code = UNAUTHENTICATED


_TYPE_OF_CODE = {error_type._code: error_type for error_type in _FixedCodeError.__subclasses__()}


def exception_type_from_error_code(error_code: int) -> type[_FixedCodeError]:
    """The class for a status code; KeyError for OK and for a number that is no code."""
    return _TYPE_OF_CODE[error_code]


def error_code_from_exception_type(cls: type) -> int:
    """The status code of an error class; UNKNOWN for any other class."""
    return cls._code if issubclass(cls, _FixedCodeError) else UNKNOWN


if not TYPE_CHECKING:  # or a type checker would take any name for good
    __getattr__ = module_getattr(__name__)

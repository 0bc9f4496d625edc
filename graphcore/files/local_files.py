"""Local paths, and the failures of the operating system as TensorFlow's error classes."""

import errno
import os
from typing import TypeAlias

from graphcore import errors

AnyPath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_CODE_OF_ERRNO = {
    errno.ENOENT: errors.NOT_FOUND,
    errno.EEXIST: errors.ALREADY_EXISTS,
    errno.EACCES: errors.PERMISSION_DENIED,
    errno.EPERM: errors.PERMISSION_DENIED,
    errno.EROFS: errors.PERMISSION_DENIED,
    errno.EISDIR: errors.FAILED_PRECONDITION,
    errno.ENOTDIR: errors.FAILED_PRECONDITION,
    errno.ENOTEMPTY: errors.FAILED_PRECONDITION,
    errno.EINVAL: errors.INVALID_ARGUMENT,
    errno.ENAMETOOLONG: errors.INVALID_ARGUMENT,
    errno.ENOSPC: errors.RESOURCE_EXHAUSTED,
    errno.EMFILE: errors.RESOURCE_EXHAUSTED,
    errno.EFBIG: errors.OUT_OF_RANGE,
    errno.EXDEV: errors.UNIMPLEMENTED,
}


def local_path(path: AnyPath) -> str:
    """Returns the path as text, less any "file://". Another scheme raises UnimplementedError."""
    text = path if type(path) is str else os.fsdecode(path)
    if "://" not in text:
        return text
    scheme, _, rest = text.partition("://")
    if not scheme.isalnum():
        return text
    if scheme != "file":
        raise errors.UnimplementedError(None, None, f"{text}: graphcore handles only local files.")
    return rest


def translated_error(error: OSError, path: AnyPath) -> errors.OpError:
    """Returns the OpError that matches an OSError. It names `path`, unless the error names its own."""
    error_type = errors.exception_type_from_error_code(_CODE_OF_ERRNO.get(error.errno or 0, errors.UNKNOWN))
    paths = [os.fsdecode(name) for name in (error.filename or path, error.filename2) if name]
    return error_type(None, None, f"{' -> '.join(paths)}: {error.strerror or error}")


class translated_errors:
    """Turns an OSError of its block into the matching OpError. A generator would cost more than a stat."""

    __slots__ = ("_path",)

    def __init__(self, path: AnyPath) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            raise translated_error(error, self._path) from None

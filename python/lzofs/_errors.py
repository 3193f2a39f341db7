import errno
from typing import Any, Literal

Outcome = Literal["truncated", "corrupt", "unreadable"]


class DamageError(OSError):
    """A file's bytes are not sound LZO. Any other failure is another `OSError`.

    Attributes:
        path: The file, or its URL with no secret.
        offset: Where the damage is in the compressed file.
        outcome: "truncated", "corrupt" or "unreadable", as `lzofs verify` reports it.
    """

    __module__ = "lzofs"

    def __init__(self, message: str, path: str, offset: int, outcome: Outcome) -> None:
        super().__init__(errno.EIO, message, path)
        self.path = path
        self.offset = offset
        self.outcome = outcome

    def __str__(self) -> str:
        return f"{self.strerror}: {self.path!r}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.strerror, self.path, self.offset, self.outcome), self.__dict__


class ConvertError(OSError):
    """Some files were not converted, or did not pass their check.

    Attributes:
        totals: What `convert` would have returned. Its "failures" has each path and cause.
    """

    __module__ = "lzofs"

    def __init__(self, totals: dict[str, Any]) -> None:
        first, *_ = failures = totals["failures"]
        super().__init__(f"{len(failures)} failed, such as {first['path']!r}: {first['cause']}")
        self.totals = totals

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.totals,)

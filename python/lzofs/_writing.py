"""Python's file objects over a native writer. Only a deliberate `close` makes the file whole."""

import io
import warnings
from types import TracebackType
from typing import IO, TYPE_CHECKING

from lzofs import _native

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# What is not `bytes` is copied, this much at a time.
_PIECE = 1 << 20


class BinaryWriter(io.BufferedIOBase):
    mode = "wb"

    def __init__(self, writer: _native.Writer, name: str, owned: IO[bytes] | None = None) -> None:
        self.name = name
        self._writer: _native.Writer | None = writer
        self._owned = owned
        self._position = 0

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        # Or TextIOWrapper would write no byte order mark. gzip claims the same.
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: "ReadableBuffer", /) -> int:
        if self._writer is None:
            raise ValueError("write to closed file")
        if isinstance(data, bytes):
            size = len(data)
            self._writer.write(data)
        else:
            view = memoryview(data)
            size = view.nbytes
            for start in range(0, size, _PIECE):
                self._writer.write(view.cast("B")[start : start + _PIECE].tobytes())
        self._position += size
        return size

    def flush(self) -> None:
        super().flush()
        if self._writer is not None:
            self._writer.flush()

    def close(self) -> None:
        try:
            if self._writer is not None:
                self._writer.finish()
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Closes without finishing: no file appears, and a stream reads as truncated."""
        writer, self._writer = self._writer, None
        super().close()
        if writer is not None:
            writer.abandon()
        if self._owned is not None:
            self._owned.close()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is None:
            self.close()
        else:
            self.abandon()

    def __del__(self) -> None:
        if not self.closed:
            self.abandon()
            message = f"{self.name!r} was never closed, so it was not finished"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


class TextWriter(io.TextIOWrapper):
    buffer: BinaryWriter

    def close(self) -> None:
        # TextIOWrapper would finish the file even if its last text could not be written.
        if not self.closed:
            with self.buffer:
                self.flush()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is None:
            self.close()
        else:
            self.buffer.abandon()

    def __del__(self) -> None:
        """Leaves an unclosed file to the buffer, which abandons it."""

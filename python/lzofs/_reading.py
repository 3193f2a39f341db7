"""Python's file objects over a native reader."""

import io
import operator
from typing import IO, TYPE_CHECKING

from lzofs import _native

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Larger reads pass the buffer by, and a small one after a seek should cost one block.
BUFFER_SIZE = 32 << 10


class RawReader(io.RawIOBase):
    mode = "rb"

    def __init__(self, reader: _native.Reader, name: str, owned: IO[bytes] | None = None) -> None:
        self.reader = reader
        self.name = name
        self._owned = owned

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.reader.is_seekable

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self.reader.readinto(buffer)

    def readall(self) -> bytes:
        content, piece = io.BytesIO(), memoryview(bytearray(256 << 10))
        while count := self.reader.readinto(piece):
            content.write(piece[:count])
        return content.getvalue()

    def tell(self) -> int:
        return self.reader.tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = operator.index(offset)
        if whence == io.SEEK_CUR:
            position += self.reader.tell()
        elif whence == io.SEEK_END:
            position += self.reader.size()
        elif whence != io.SEEK_SET:
            raise ValueError(f"invalid whence: {whence!r}")
        if position < 0:
            raise ValueError(f"negative seek position {position}")
        self.reader.seek(position)
        return position

    def close(self) -> None:
        super().close()
        self.reader.close()
        if self._owned is not None:
            self._owned.close()


def buffered(raw: RawReader) -> io.BufferedReader:
    return io.BufferedReader(raw, BUFFER_SIZE)

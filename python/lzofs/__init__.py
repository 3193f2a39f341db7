"""Reads, splits and writes LZO files in parallel, on disk or by URL, with no mount."""

from lzofs._dataset import dataset
from lzofs._errors import DamageError
from lzofs._files import compress, decompress, open
from lzofs._native import VERSION
from lzofs._parts import Part, parts

__all__ = ["DamageError", "Part", "compress", "dataset", "decompress", "open", "parts"]
__version__: str = VERSION

"""Reads, splits and writes LZO files in parallel, on disk or by URL, with no mount."""

from lzofs._convert import convert
from lzofs._dataset import dataset
from lzofs._errors import ConvertError, DamageError
from lzofs._files import compress, decompress, open
from lzofs._native import VERSION
from lzofs._parts import Part, parts

__all__ = [
    "ConvertError",
    "DamageError",
    "Part",
    "compress",
    "convert",
    "dataset",
    "decompress",
    "open",
    "parts",
]
__version__: str = VERSION

"""The columns that `k=v` folders stand for. Spark puts them last, in the folders' order."""

import re
from collections.abc import Mapping, Sequence
from datetime import date

from lzofs import Part, _native

Values = Mapping[str, str | None]

# One column of a schema in Spark's DDL: up to a comma that is in no quotes and no brackets.
_DECLARATION = re.compile(r"""(?:`[^`]*`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\([^)]*\)|[^,])+""")
_NAME = re.compile(r"\s*(?:`((?:[^`]|``)*)`|(\w*))")


def values(part: Part, base_path: str | None) -> Values:
    """Spark's `basePath` makes columns of all the folders below it, and of no others."""
    if base_path is None:
        return part.partition
    top = _native.without_secrets(base_path).rstrip("/")
    if not part.path.startswith(f"{top}/"):
        raise ValueError(f"{part.path} is not under {top}")
    return dict(_native.partition_in(part.path.removeprefix(top).rpartition("/")[0]))


def check_alike(files: Mapping[str, Values]) -> None:
    layouts = {tuple(map(str.lower, names)): path for path, names in files.items()}
    if len(layouts) > 1:
        raise ValueError(f"these files have different partition columns: {[*layouts.values()]}")


def with_columns(schema: str, files: Sequence[Values]) -> str:
    """Ends a schema with the folders' columns. One that it names already keeps its type."""
    declarations: list[str] = _DECLARATION.findall(schema)
    for at, name in enumerate(files[0] if files else []):
        if any(_name_in(declaration) == name.lower() for declaration in declarations):
            declarations.sort(key=lambda declaration: _name_in(declaration) == name.lower())
        else:
            texts = {[*file.values()][at] for file in files}
            kind = _narrowest_type({text for text in texts if text is not None})
            declarations.append(f"`{name.replace('`', '``')}` {kind}")
    return ",".join(declarations)


def check_last(columns: Sequence[str], in_folders: Values) -> None:
    """A source cannot reorder the schema of `.schema()`, and `union` goes by position."""
    rank = {name.lower(): at for at, name in enumerate(in_folders)}
    in_order = sorted(columns, key=lambda name: rank.get(name.lower(), -1))
    if in_order != [*columns]:
        raise ValueError(
            f"Spark puts partition columns last: order the schema as {', '.join(in_order)}, "
            'or give it as .option("schema", ...)'
        )


def _name_in(declaration: str) -> str:
    quoted, plain = _NAME.findall(declaration)[0]
    return str(quoted.replace("``", "`") or plain).lower()


def _narrowest_type(texts: set[str]) -> str:
    def all_match(pattern: str) -> bool:
        return bool(texts) and all(re.fullmatch(pattern, text, re.ASCII) for text in texts)

    if all_match(r"[+-]?\d{1,38}"):
        bits = max(max(number, ~number).bit_length() for number in map(int, texts))
        return "INT" if bits < 32 else "BIGINT" if bits < 64 else "DECIMAL(38, 0)"
    if all_match(r"[+-]?(\d{1,15}\.?\d*|\.\d+)([eE][+-]?\d+)?"):
        return "DOUBLE"
    return "DATE" if all_match(r"\d{4}-\d\d-\d\d") and all(map(_is_date, texts)) else "STRING"


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True

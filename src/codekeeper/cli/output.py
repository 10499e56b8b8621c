"""What commands print: UTF-8 whatever the locale, and nothing stored can drive the terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any

import typer

from codekeeper.answers.budget import encode
from codekeeper.refusal import Refusal

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

# Controls, line separators, overrides of the text's direction, and the bytes of a path that is not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROLS_THAT_JSON_ALLOWS = re.compile(r"[\x7f-\x9f]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def write(data: bytes) -> None:
    """Exactly these bytes, or an error."""
    if sys.stdout is None:
        raise Refusal("closed_stream", "There is no stdout to write to.")
    sys.stdout.flush()
    # Past the buffer, which would keep what a full disk refused and fail again at exit. A raw write may take a part.
    stream, rest = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]


def say(line: str) -> None:
    write(f"{printable(line)}\n".encode())


def warn(line: str) -> None:
    typer.echo(printable(line).encode(), err=True)


def print_json(value: Any) -> None:
    text = _CONTROLS_THAT_JSON_ALLOWS.sub(lambda found: f"\\u{ord(found[0]):04x}", encode(value).decode())
    write(f"{text}\n".encode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line to a row, never wrapped or cut. The last column is not padded, so long text belongs there."""
    from rich.cells import cell_len

    table = [headings, *([_cell(value) for value in row] for row in rows)]
    widths = [max(cell_len(row[column]) for row in table) for column in range(len(headings) - 1)]

    def line(row: Sequence[str]) -> str:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=False))
        return "  ".join([*padded, row[-1]]).rstrip()

    write("".join(f"{line(row)}\n" for row in table).encode())


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return "-" if value is None else printable(str(value))

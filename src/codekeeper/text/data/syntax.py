"""This module tells whether a change breaks a data file. It imports a parser only to check a file of its format."""

import re
from typing import Literal, NamedTuple

from codekeeper.limits import MIB
from codekeeper.text.data.tree import Malformed
from codekeeper.text.spans import utf8_size

Format = Literal["JSON", "YAML", "TOML"]

CHECKED_BYTES = MIB
FILES: dict[Format, str] = {
    "JSON": ".json .jsonc .ipynb .geojson .webmanifest",
    "TOML": ".toml cargo.lock poetry.lock uv.lock pipfile",
    "YAML": ".yaml .yml",
}
_FORMATS = {file: form for form, files in FILES.items() for file in files.split()}
_ALLOWS_COMMENTS = re.compile(
    r"\.jsonc$|(?:^|/)(?:[tj]sconfig[^/]*|\.vscode/[^/]+|\.?devcontainer|deno|\.eslintrc)\.json$"
)
_PROBLEM_CHARS = 100


class Fault(NamedTuple):
    """A fault is a syntax error in a data file, with its line."""

    format: Format
    line: int
    problem: str

    @classmethod
    def of(cls, form: Format, text: str, error: Malformed) -> "Fault":
        """Return the fault that a parser's error describes in this text."""
        offset = min(error.offset or 0, len(text.rstrip()))
        return cls(form, text.count("\n", 0, offset) + 1, error.problem[:_PROBLEM_CHARS])

    def __str__(self) -> str:
        return f"{self.format} at line {self.line}: {self.problem}"


def format_of(name: str) -> Format | None:
    """Return the data format that a file's name or suffix implies, if any."""
    file = name.rpartition("/")[2].lower()
    _, dot, suffix = file.rpartition(".")
    return _FORMATS.get(file) or _FORMATS.get(dot + suffix)


def new_fault(name: str, before: str, after: str) -> Fault | None:
    """Return what is wrong with the syntax of `after`, if `before` parsed.

    A file is held to the standard that it met: strict JSON may not gain a trailing comma, nor YAML a repeated key.
    """
    form = format_of(name)
    if form is None or before == after or not before.strip():
        return None
    if max(utf8_size(before), utf8_size(after)) > CHECKED_BYTES:
        return None

    strictness = [True, False]
    if form == "TOML" or _ALLOWS_COMMENTS.search(name.lower()):
        strictness = [False]
    for strict in strictness:
        error = _error(form, after, strict=strict)
        if error is None or error.offset is None:
            return None
        if _error(form, before, strict=strict) is None:
            return Fault.of(form, after.removeprefix("\ufeff"), error)
    return None


def syntax_warning(name: str, before: str, after: str) -> str | None:
    """Warn of a change that breaks the syntax of a data file."""
    fault = new_fault(name, before, after)
    if fault is None:
        return None
    return f"This change makes the file invalid {fault}."


def _error(form: Format, text: str, *, strict: bool) -> Malformed | None:
    text = text.removeprefix("\ufeff")
    try:
        if form == "JSON":
            from codekeeper.text.data import json_format

            json_format.load(text, strict=strict)
        elif form == "TOML":
            from codekeeper.text.data import toml_format

            toml_format.load(text)
        else:
            from codekeeper.text.data import yaml_format

            yaml_format.documents(text, strict=strict)
    except Malformed as error:
        return error
    return None

"""Whether a change breaks a data file. Parsers are imported only when a file of their format is checked."""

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
    format: Format
    line: int
    problem: str

    @classmethod
    def of(cls, form: Format, text: str, error: Malformed) -> "Fault":
        offset = min(error.offset or 0, len(text.rstrip()))
        return cls(form, text.count("\n", 0, offset) + 1, error.problem[:_PROBLEM_CHARS])

    def __str__(self) -> str:
        return f"{self.format} at line {self.line}: {self.problem}"


def format_of(name: str) -> Format | None:
    file = name.rpartition("/")[2].lower()
    _, dot, suffix = file.rpartition(".")
    return _FORMATS.get(file) or _FORMATS.get(dot + suffix)


def new_fault(name: str, before: str, after: str) -> Fault | None:
    """What is wrong with `after`, if `before` parsed.

    A file is held to the standard that it met: strict JSON may not gain a trailing comma, nor YAML a repeated key.
    """
    form = format_of(name)
    if (
        form is None
        or max(utf8_size(before), utf8_size(after)) > CHECKED_BYTES
        or before == after
        or not before.strip()
    ):
        return None
    is_lenient = form == "TOML" or _ALLOWS_COMMENTS.search(name.lower())
    for strict in (False,) if is_lenient else (True, False):
        error = _error(form, after, strict=strict)
        if error is None or error.offset is None:
            return None
        if _error(form, before, strict=strict) is None:
            return Fault.of(form, after.removeprefix("\ufeff"), error)
    return None


def syntax_warning(name: str, before: str, after: str) -> str | None:
    fault = new_fault(name, before, after)
    return f"This change makes the file invalid {fault}." if fault else None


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

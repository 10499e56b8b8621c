"""Choosing files by their paths."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate

from codekeeper import limits
from codekeeper.refusal import Refusal

_VENDORED_ENDINGS = (".min.js", ".min.css", ".bundle.js", ".map")
_TOKEN = re.compile(r"(?<![^/{,! ])\*\*/|\*+|\[[!^]?\]?[^\]/]*\]|\\?.", re.DOTALL)


def is_vendored(path: str) -> bool:
    return path.endswith(_VENDORED_ENDINGS) or "/node_modules/" in f"/{path}"


class FilePattern:
    """Globs as ripgrep's -g takes them, separated by commas: `!` leaves out, and the last that matches decides.

    With a slash inside, a glob starts at the root; without, it matches at any depth. Unlike in ripgrep,
    one that ends in a slash or has no star selects what is in such a folder. Matching takes linear time.
    """

    def __init__(self, globs: str) -> None:
        if len(globs) > limits.QUERY_CHARS:
            raise Refusal("invalid_pattern", f"Keep the file pattern within {limits.QUERY_CHARS} characters.")
        self._globs = [
            _Glob(glob) for part in split_globs(unicodedata.normalize("NFC", globs)) if (glob := part.strip())
        ][::-1]
        self._by_default = all(glob.negated for glob in self._globs)
        self._prunes = any(glob.negated for glob in self._globs)
        # Whether a folder is left out by its own name, and whether by that or one above.
        self._folders: dict[str, bool] = {}
        self._pruned: dict[str, bool] = {}

    def matches(self, path: str) -> bool:
        data = (path := unicodedata.normalize("NFC", path).removeprefix("/")).encode()
        for glob in self._globs:
            if glob.file(data):
                return not glob.negated and not self._is_pruned(path)
        return self._by_default and not self._is_pruned(path)

    def _is_pruned(self, path: str) -> bool:
        if not self._prunes or (end := path.rfind("/")) < 0:
            return False
        if (folder := path[:end]) not in self._pruned:
            self._pruned[folder] = any(map(self._leaves_out, accumulate(folder.split("/"), "{}/{}".format)))
        return self._pruned[folder]

    def _leaves_out(self, folder: str) -> bool:
        if folder not in self._folders:
            self._folders[folder] = next((glob.negated for glob in self._globs if glob.folder(folder.encode())), False)
        return self._folders[folder]


def split_globs(globs: str) -> list[str]:
    """Splits at the commas that are outside braces and brackets."""
    parts = [""]
    for token, depth in _with_depths(_TOKEN.findall(globs)):
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return parts


class _Glob:
    def __init__(self, glob: str) -> None:
        import re2

        self.negated = glob.startswith("!")
        glob = glob.removeprefix("!")
        start = "" if "/" in glob.rstrip("/") else "(?:.*/)?"
        name = start + _translate(glob.removeprefix("./").strip("/"))
        below = "/.*" if glob.endswith("/") else "" if "*" in glob else "(?:/.*)?"
        options = re2.Options()
        options.dot_nl = True
        options.log_errors = False
        try:
            self.folder = re2.compile(name.encode(), options).fullmatch
            file = ("[^\\x00-\\x{10ffff}]" if glob.endswith("/") else name) if self.negated else name + below
            self.file = re2.compile(file.encode(), options).fullmatch
        except re2.error:
            raise Refusal("invalid_pattern", "Give globs such as *.py, src/**/*.{js,ts} or !*.test.ts.") from None


def _with_depths(tokens: list[str]) -> Iterator[tuple[str, int]]:
    """Each token with the number of braces that it is in, or is one of. A brace without a partner counts as text."""
    opened, steps = [], [0] * len(tokens)
    for index, token in enumerate(tokens):
        if token == "{":
            opened.append(index)
        elif token == "}" and opened:
            steps[opened.pop()], steps[index] = 1, -1
    return ((token, depth + (step < 0)) for token, step, depth in zip(tokens, steps, accumulate(steps), strict=True))


def _translate(glob: str) -> str:
    parts, starts = [], []
    tokens = _TOKEN.findall(glob)
    for index, (token, depth) in enumerate(_with_depths(tokens)):
        if depth and token == "{":
            starts.append(index)
            parts.append("(?:")
        elif depth and token == "}":
            # Templates name folders like {{name}}, so braces also stand for themselves.
            inside = "".join(tokens[starts.pop() : index + 1])
            parts.append(")" if starts else f"|{_literal(inside)})")
        else:
            parts.append("|" if depth and token == "," else _translate_token(token))
    return "".join(parts)


def _translate_token(token: str) -> str:
    if token == "**/":
        return "(?:.*/)?"
    if token.startswith("*"):
        return "[^/]*" if token == "*" else ".*"
    if token == "?":
        return "[^/]"
    if len(token) > 2 and token.startswith("["):
        negated = token[1] in "!^"
        members = "-".join(map(_literal, token[1 + negated : -1].split("-")))
        # Web frameworks name folders like [id], so brackets also stand for themselves.
        return f"(?:[{'^/' * negated}{members}]|{_literal(token)})"
    return _literal(token.removeprefix("\\") or token)


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)

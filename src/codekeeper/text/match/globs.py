"""This module chooses files by their paths."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import accumulate

from codekeeper import limits
from codekeeper.refusal import Refusal

_VENDORED_ENDINGS = (".min.js", ".min.css", ".bundle.js", ".map")
# These are in RE2's syntax.
_ANY_FOLDERS = "(?:.*/)?"
_MATCHES_NOTHING = r"[^\x00-\x{10ffff}]"
_TOKEN = re.compile(r"(?<![^/{,! ])\*\*/|\*+|\[[!^]?\]?[^\]/]*\]|\\?.", re.DOTALL)


def is_vendored(path: str) -> bool:
    """Tell whether a file is a bundle, a source map or an installed package, and so not a project's own source."""
    return path.endswith(_VENDORED_ENDINGS) or "/node_modules/" in f"/{path}"


class FilePattern:
    """A file pattern is globs as ripgrep's -g takes them, with commas between: `!` leaves out, and the last decides.

    With a slash inside, a glob starts at the root; without, it matches at any depth. Unlike in ripgrep,
    one that ends in a slash or has no star selects what is in such a folder. Matching takes linear time.
    """

    def __init__(self, globs: str) -> None:
        if len(globs) > limits.QUERY_CHARS:
            raise Refusal("invalid_pattern", f"Keep the file pattern within {limits.QUERY_CHARS} characters.")
        parts = [part.strip() for part in split_globs(unicodedata.normalize("NFC", globs))]
        # The last glob that matches decides, so they are tried from the end.
        self._globs = [_Glob(part) for part in reversed(parts) if part]
        self._by_default = all(glob.negated for glob in self._globs)
        self._prunes = any(glob.negated for glob in self._globs)
        # Whether a folder is left out by its own name, and whether by that or one above.
        self._folders: dict[str, bool] = {}
        self._pruned: dict[str, bool] = {}

    def matches(self, path: str) -> bool:
        """Tell whether the pattern selects the file at this path."""
        path = unicodedata.normalize("NFC", path).removeprefix("/")
        data = path.encode()
        for glob in self._globs:
            if glob.file(data):
                return not glob.negated and not self._is_pruned(path)
        return self._by_default and not self._is_pruned(path)

    def _is_pruned(self, path: str) -> bool:
        """Tell whether some folder above a file is left out."""
        if not self._prunes or "/" not in path:
            return False
        folder = path.rpartition("/")[0]
        if folder not in self._pruned:
            from_the_top = accumulate(folder.split("/"), lambda parent, name: f"{parent}/{name}")
            self._pruned[folder] = any(map(self._leaves_out, from_the_top))
        return self._pruned[folder]

    def _leaves_out(self, folder: str) -> bool:
        if folder not in self._folders:
            self._folders[folder] = next((glob.negated for glob in self._globs if glob.folder(folder.encode())), False)
        return self._folders[folder]


def name_filter(file_pattern: str | None) -> Callable[[str], bool]:
    """Return a test of whether a name matches a file pattern. Without a pattern, every name does."""
    if not file_pattern:
        return bool
    return FilePattern(file_pattern).matches


def split_globs(globs: str) -> list[str]:
    """Split a list of globs at the commas that are outside braces and brackets."""
    parts = [""]
    for token, depth in _with_depths(_TOKEN.findall(globs)):
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return parts


class _Glob:
    """A compiled glob has two tests of a path in UTF-8: `file` and `folder`."""

    def __init__(self, glob: str) -> None:
        import re2

        self.negated = glob.startswith("!")
        glob = glob.removeprefix("!")
        name = _translate(glob.removeprefix("./").strip("/"))
        if "/" not in glob.rstrip("/"):
            name = _ANY_FOLDERS + name

        if self.negated and glob.endswith("/"):
            # It leaves out only folders, and their files go with them.
            file = _MATCHES_NOTHING
        elif glob.endswith("/"):
            file = name + "/.*"
        elif self.negated or "*" in glob:
            file = name
        else:
            file = name + "(?:/.*)?"

        options = re2.Options()
        options.dot_nl = True
        options.log_errors = False
        try:
            self.folder = re2.compile(name.encode(), options).fullmatch
            self.file = re2.compile(file.encode(), options).fullmatch
        except re2.error:
            raise Refusal("invalid_pattern", "Give globs such as *.py, src/**/*.{js,ts} or !*.test.ts.") from None


def _with_depths(tokens: list[str]) -> Iterator[tuple[str, int]]:
    """Yield each token with the number of braces that it is in, or is one of. A brace without a partner is text."""
    unclosed = []
    paired: set[int] = set()
    for index, token in enumerate(tokens):
        if token == "{":
            unclosed.append(index)
        elif token == "}" and unclosed:
            paired.update((unclosed.pop(), index))

    depth = 0
    for index, token in enumerate(tokens):
        if token == "{" and index in paired:
            depth += 1
        yield token, depth
        if token == "}" and index in paired:
            depth -= 1


def _translate(glob: str) -> str:
    """Return the regex for a glob."""
    parts = []
    open_braces = []
    tokens = _TOKEN.findall(glob)
    for index, (token, depth) in enumerate(_with_depths(tokens)):
        if depth and token == "{":
            open_braces.append(index)
            parts.append("(?:")
        elif depth and token == "}":
            start = open_braces.pop()
            if not open_braces:
                # Templates name folders like {{name}}, so braces also stand for themselves.
                parts.append("|" + _literal("".join(tokens[start : index + 1])))
            parts.append(")")
        elif depth and token == ",":
            parts.append("|")
        else:
            parts.append(_translate_token(token))
    return "".join(parts)


def _translate_token(token: str) -> str:
    if token == "**/":
        return _ANY_FOLDERS
    if token == "*":
        return "[^/]*"
    if token.startswith("*"):
        return ".*"
    if token == "?":
        return "[^/]"
    if len(token) > 2 and token.startswith("["):
        members = token[1:-1]
        negation = ""
        if members[0] in "!^":
            members = members[1:]
            negation = "^/"
        members = "-".join(map(_literal, members.split("-")))
        # Web frameworks name folders like [id], so brackets also stand for themselves.
        return f"(?:[{negation}{members}]|{_literal(token)})"
    return _literal(token.removeprefix("\\") or token)


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)

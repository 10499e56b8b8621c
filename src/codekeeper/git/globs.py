"""Choosing files by their paths."""

import re

from codekeeper import limits
from codekeeper.refusal import Refusal

_VENDORED_ENDINGS = (".min.js", ".min.css", ".bundle.js", ".map")
_TOKEN = re.compile(r"(?<![^/{,])\*\*/|\*+|\?|\[[!^]?\]?[^\]/]*\]|\{[^{}]*,[^{}]*\}|\\?.", re.DOTALL)


def is_vendored(path: str) -> bool:
    return path.endswith(_VENDORED_ENDINGS) or "/node_modules/" in f"/{path}"


class FilePattern:
    """A glob with `*`, `**`, `?`, `[a-z]` and `{a,b}`, matched in linear time.

    With a slash inside, it starts at the root; without, it matches at any depth. One that ends in a slash or has no
    star also matches everything in such a folder.
    """

    def __init__(self, glob: str) -> None:
        import re2

        if len(glob) > limits.QUERY_CHARS:
            raise Refusal("invalid_pattern", f"Keep the file pattern within {limits.QUERY_CHARS} characters.")
        start = "" if "/" in glob.rstrip("/") else "(?:.*/)?"
        end = "/.*" if glob.endswith("/") else "" if "*" in glob else "(?:/.*)?"
        options = re2.Options()
        options.dot_nl = True
        options.log_errors = False
        try:
            expression = start + _translate(glob.removeprefix("./").strip("/")) + end
            self._fullmatch = re2.compile(expression.encode(), options).fullmatch
        except (re2.error, UnicodeEncodeError):
            raise Refusal("invalid_pattern", "Give a glob such as *.py, src/**/*.ts or *.{js,ts}.") from None

    def matches(self, path: str) -> bool:
        return self._fullmatch(path.encode()) is not None


def _translate(glob: str) -> str:
    return "".join(map(_translate_token, _TOKEN.findall(glob)))


def _translate_token(token: str) -> str:
    if token == "**/":
        return "(?:.*/)?"
    if token.startswith("*"):
        return "[^/]*" if token == "*" else ".*"
    if token == "?":
        return "[^/]"
    if len(token) > 1 and token.startswith("{"):
        return "(?:" + "|".join(map(_translate, token[1:-1].split(","))) + ")"
    if len(token) > 2 and token.startswith("["):
        negated = token[1] in "!^"
        members = "-".join(map(_literal, token[1 + negated : -1].split("-")))
        # Web frameworks name folders like [id], so brackets also stand for themselves.
        return f"(?:[{'^/' * negated}{members}]|{_literal(token)})"
    return _literal(token.removeprefix("\\") or token)


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)

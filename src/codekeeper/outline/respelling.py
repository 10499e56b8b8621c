"""Rewrites, offset for offset, of text that people mean and a grammar rejects."""

import re

_PYTHON_TOKEN = re.compile(
    rb"""(?P<quote>'''|\"\"\") (?:\\.|(?!(?P=quote)).)*+ (?P=quote)?
    | '(?:\\\r?.|[^'\n])*+'? | "(?:\\\r?.|[^"\n])*+"?
    | (?P<opens>[(\[{]) | (?P<closes>[)\]}]) | (?P<breaks>\#[^\n]*|\\?\r?\n)""",
    re.DOTALL | re.VERBOSE,
)
_TEMPLATE_TAG = re.compile(rb"\{[{%][^{}\n]*+\}\}?")
_TEMPLATE_LINE = re.compile(rb"^[ \t]*+(?:%s[ \t]*+)++(?=\r?$)" % _TEMPLATE_TAG.pattern, re.MULTILINE)


def join_bracketed_lines(source: bytes) -> bytes:
    """Python allows any indentation inside brackets, but its grammar ends the block at a dedent."""
    joined = bytearray(source)
    depth = 0
    for token in _PYTHON_TOKEN.finditer(source):
        depth += (token.lastgroup == "opens") - (token.lastgroup == "closes")
        if depth > 0 and token.lastgroup == "breaks":
            joined[token.start() : token.end()] = b" " * len(token[0])
    return bytes(joined) if depth == 0 else source


def hide_template_tags(source: bytes) -> bytes:
    """For Helm's and Ansible's YAML: a line of tags becomes blank, and any other tag a word."""
    source = _TEMPLATE_LINE.sub(lambda line: b" " * len(line[0]), source)
    return _TEMPLATE_TAG.sub(lambda tag: b"x" * len(tag[0]), source)

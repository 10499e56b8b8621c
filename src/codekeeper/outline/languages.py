"""The languages that have an outline: which names select each, and how its text is respelt for its grammar."""

import re
from collections.abc import Callable
from dataclasses import dataclass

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


@dataclass(frozen=True, slots=True)
class Language:
    name: str
    grammar: str  # the function that returns it, as `module:function`
    queries: str  # files in queries/
    files: str  # suffixes and whole names, in lower case
    # A grammar can lose the rest of a file to one syntax error. These two limit that.
    restart: bytes | None = None  # matches where a top-level block begins
    respell: Callable[[bytes], bytes] | None = None  # gives a text to try instead


_DECORATORS = rb"(?:@.*\n(?:[ \t)}#].*\n)*+)++\w*"
_GO = rb"(?m)^(?:func|type) "
_JS = rb"(?m)^(?:%s|(?:export|function|async function|class|interface|const) )" % _DECORATORS
_PYTHON = rb"(?m)^(?:%s|(?:def|async def|class) )" % _DECORATORS
_TOML = rb"(?m)^\[\[?[A-Za-z_]"
_YAML = rb"(?m)^(?:[\w\x80-\xff\"'][^:\n]*+:|---)"

_TABLE = [
    Language("bash", "tree_sitter_bash:language", "bash", ".sh .bash .zsh .bashrc .bash_profile .zshrc .profile"),
    Language("c", "tree_sitter_c:language", "c", ".c"),
    # A header may be C or C++, and the C++ grammar reads both.
    Language("cpp", "tree_sitter_cpp:language", "c cpp", ".cpp .cc .cxx .c++ .h .hpp .hh .hxx .ino"),
    Language("csharp", "tree_sitter_c_sharp:language", "csharp", ".cs .csx"),
    Language("css", "tree_sitter_css:language", "css", ".css"),
    Language("go", "tree_sitter_go:language", "go", ".go", _GO),
    Language("html", "tree_sitter_html:language", "html", ".html .htm .xhtml .jinja .jinja2 .j2 .njk"),
    Language("java", "tree_sitter_java:language", "java", ".java"),
    Language("javascript", "tree_sitter_javascript:language", "ecmascript javascript", ".js .jsx .mjs .cjs", _JS),
    # Read by json_keys, with no grammar.
    Language("json", "", "", ".json .jsonc .ipynb .geojson .webmanifest"),
    Language("kotlin", "tree_sitter_kotlin:language", "kotlin", ".kt .kts"),
    Language("php", "tree_sitter_php:language_php", "php", ".php .phtml"),
    Language("python", "tree_sitter_python:language", "python", ".py .pyi .pyw", _PYTHON, join_bracketed_lines),
    Language("ruby", "tree_sitter_ruby:language", "ruby", ".rb .rake .gemspec rakefile gemfile"),
    Language("rust", "tree_sitter_rust:language", "rust", ".rs"),
    Language("toml", "tree_sitter_toml:language", "toml", ".toml cargo.lock poetry.lock uv.lock pipfile", _TOML),
    Language("tsx", "tree_sitter_typescript:language_tsx", "ecmascript typescript", ".tsx", _JS),
    Language("typescript", "tree_sitter_typescript:language_typescript", "ecmascript typescript", ".ts .mts .cts", _JS),
    Language("yaml", "tree_sitter_yaml:language", "yaml", ".yaml .yml", _YAML, hide_template_tags),
]

LANGUAGES = {language.name: language for language in _TABLE}
_BY_FILE = {file: language for language in _TABLE for file in language.files.split()}


def language_of(name: str) -> Language | None:
    file = name.rpartition("/")[2].lower()
    _, dot, suffix = file.rpartition(".")
    return _BY_FILE.get(file) or _BY_FILE.get(dot + suffix)


def has_outline(name: str) -> bool:
    return language_of(name) is not None

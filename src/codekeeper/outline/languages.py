"""This module lists the languages that have an outline: which names select each, and what help its grammar needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from codekeeper.outline import macros, preprocessor, respelling
from codekeeper.outline.spans import View
from codekeeper.text.data.syntax import FILES


@dataclass(frozen=True, slots=True)
class Language:
    """A language ties file names to a tree-sitter grammar and its queries, with any rewriting that it needs."""

    name: str
    grammar: str  # the function that returns it, as `module:function`
    queries: str  # files in queries/
    files: str  # suffixes and whole names, in lower case
    restart: bytes | None = None  # matches where a top-level block begins, for grammars that lose the rest to an error
    respell: Callable[[View], View] | None = None  # gives a text to try after an error
    view: Callable[[bytes], View] = View  # gives the text to try first
    paddings: Callable[[bytes], Iterable[respelling.Padding]] | None = None
    with_regions: bool = False  # whether a parse also tells code from comments and strings, which takes longer


_DECORATORS = rb"(?:@.*\n(?:[ \t)}#].*\n)*+)++\w*"
_GO = rb"(?m)^(?:func|type) "
_JS = rb"(?m)^(?:%s|(?:export|function|async function|class|interface|const) )" % _DECORATORS
_PYTHON = rb"(?m)^(?:%s|(?:def|async def|class) )" % _DECORATORS
_TOML = rb"(?m)^\[\[?[A-Za-z_]"
_YAML = rb"(?m)^(?:[\w\x80-\xff\"'][^:\n]*+:|---)"

_TABLE = [
    Language(
        "bash",
        "tree_sitter_bash:language",
        "bash",
        ".sh .bash .zsh .bashrc .bash_profile .zshrc .profile",
        respell=respelling.hide_heredocs,
    ),
    Language("c", "tree_sitter_c:language", "c", ".c", respell=macros.hide_macros, view=preprocessor.c_view),
    # A header may be C or C++, and the C++ grammar reads both.
    Language(
        "cpp",
        "tree_sitter_cpp:language",
        "c cpp",
        ".cpp .cc .cxx .c++ .h .hpp .hh .hxx .ino",
        respell=macros.hide_macros,
        view=preprocessor.c_view,
    ),
    Language("csharp", "tree_sitter_c_sharp:language", "csharp", ".cs .csx", view=preprocessor.csharp_view),
    Language("css", "tree_sitter_css:language", "css", ".css", respell=respelling.simplify_css),
    Language("go", "tree_sitter_go:language", "go", ".go", restart=_GO),
    Language(
        "html",
        "tree_sitter_html:language",
        "html",
        ".html .htm .xhtml .jinja .jinja2 .j2 .njk",
        respell=respelling.hide_html_text,
    ),
    Language("java", "tree_sitter_java:language", "java", ".java"),
    Language(
        "javascript", "tree_sitter_javascript:language", "ecmascript javascript", ".js .jsx .mjs .cjs", restart=_JS
    ),
    # Read by json_keys, with no grammar.
    Language("json", "", "", FILES["JSON"]),
    Language(
        "kotlin",
        "tree_sitter_kotlin:language",
        "kotlin",
        ".kt .kts",
        view=respelling.hide_annotations,
        paddings=respelling.break_before_braces,
    ),
    Language("php", "tree_sitter_php:language_php", "php", ".php .phtml"),
    Language(
        "python",
        "tree_sitter_python:language",
        "python",
        ".py .pyi .pyw",
        restart=_PYTHON,
        respell=respelling.join_bracketed_lines,
    ),
    Language("ruby", "tree_sitter_ruby:language", "ruby", ".rb .rake .gemspec rakefile gemfile"),
    Language("rust", "tree_sitter_rust:language", "rust", ".rs"),
    Language("toml", "tree_sitter_toml:language", "toml", FILES["TOML"], restart=_TOML),
    Language("tsx", "tree_sitter_typescript:language_tsx", "ecmascript typescript tsx", ".tsx", restart=_JS),
    Language(
        "typescript",
        "tree_sitter_typescript:language_typescript",
        "ecmascript typescript",
        ".ts .mts .cts",
        restart=_JS,
    ),
    Language(
        "yaml",
        "tree_sitter_yaml:language",
        "yaml",
        FILES["YAML"],
        restart=_YAML,
        respell=respelling.hide_template_tags,
        paddings=respelling.comment_at_row_wraps,
    ),
]

LANGUAGES = {language.name: language for language in _TABLE}
_BY_FILE = {file: language for language in _TABLE for file in language.files.split()}


def language_of(name: str) -> Language | None:
    """Return the language in which a file is outlined, by its whole name or else its suffix, if there is one."""
    file = name.rpartition("/")[2].lower()
    _, dot, suffix = file.rpartition(".")
    return _BY_FILE.get(file) or _BY_FILE.get(dot + suffix)


def has_outline(name: str) -> bool:
    """Tell whether a file of this name can be outlined."""
    return language_of(name) is not None
